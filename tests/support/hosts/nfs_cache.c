/* One host's view of a shared folder, cached as Linux's NFS client caches it.
 *
 *   nfs_cache EXPORT MOUNTPOINT SECONDS COUNTER
 *
 * - A file's attributes, and the absence of a name, are remembered for SECONDS.
 * - Opening a file renews its attributes. Listing a folder, or changing it, forgets its absences.
 * - Writes reach EXPORT at a close or an fsync, or after SECONDS. A host that dies loses the rest.
 * - Reading an open file that another host has replaced or removed gives ESTALE.
 *
 * COUNTER is a file of 8 bytes, with the number of calls that would have gone to a server.
 */
#define FUSE_USE_VERSION 31
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fuse.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct name {
    struct name *next;
    struct stat attributes;
    int error;
    time_t expires;
    unsigned epoch;        /* of a folder: rises whenever its absences are forgotten */
    unsigned parent_epoch; /* when this name was found absent */
    char path[];
};

struct chunk {
    struct chunk *next;
    off_t offset;
    size_t size;
    char data[];
};

struct handle {
    struct handle *next;
    int fd;
    ino_t inode;
    struct name *name;
    struct chunk *unsent, **last;
    time_t dirty_since;
};

enum { BUCKETS = 1 << 16 };
static struct name *names[BUCKETS];
static struct handle *handles;
static pthread_mutex_t handles_lock = PTHREAD_MUTEX_INITIALIZER;
static int export_fd, seconds;
static uint64_t *counter;

static int on_server(long result) {
    ++*counter;
    return result < 0 ? -errno : (int)result;
}

static const char *below(const char *path) { return path[1] ? path + 1 : "."; }

static struct name *name_of(const char *path, size_t length) {
    unsigned hash = 0;
    for (size_t i = 0; i < length; i++) hash = hash * 31 + (unsigned char)path[i];
    struct name **slot = &names[hash % BUCKETS];
    while (*slot && (strncmp((*slot)->path, path, length) || (*slot)->path[length])) slot = &(*slot)->next;
    if (!*slot) memcpy((*slot = calloc(1, sizeof **slot + length + 1))->path, path, length);
    return *slot;
}

static struct name *own(const char *path) { return name_of(path, path[1] ? strlen(path) : 0); }
static struct name *folder_of(const char *path) { return name_of(path, strrchr(path, '/') - path); }
static struct handle *handle_of(struct fuse_file_info *file) { return (struct handle *)file->fh; }

static int after_change_in_folder(const char *path, int result) {
    own(path)->expires = folder_of(path)->expires = 0;
    folder_of(path)->epoch++;
    return result;
}

/* Send the unsent writes to one file, or with inode 0 all that are due. */
static int send_writes(ino_t inode) {
    int result = 0;
    pthread_mutex_lock(&handles_lock);
    for (struct handle *handle = handles; handle; handle = handle->next) {
        int is_due = inode ? handle->inode == inode : time(NULL) >= handle->dirty_since + seconds;
        if (!handle->unsent || !is_due) continue;
        for (struct chunk *chunk; (chunk = handle->unsent); free(chunk)) {
            if (pwrite(handle->fd, chunk->data, chunk->size, chunk->offset) < 0) result = -errno;
            handle->unsent = chunk->next;
        }
        handle->last = &handle->unsent;
        handle->name->expires = 0;
        ++*counter;
    }
    pthread_mutex_unlock(&handles_lock);
    return result;
}

static void *send_when_due(void *unused) {
    while (!sleep(1)) send_writes(0);
    return unused;
}

static int get_attributes(const char *path, struct stat *into, struct fuse_file_info *file) {
    struct name *name = own(path);
    pthread_mutex_lock(&handles_lock);
    if (time(NULL) >= name->expires || (name->error && name->parent_epoch != folder_of(path)->epoch)) {
        struct stat *found = &name->attributes;
        name->error = on_server(file ? fstat(handle_of(file)->fd, found)
                                     : fstatat(export_fd, below(path), found, AT_SYMLINK_NOFOLLOW));
        name->expires = time(NULL) + seconds;
        name->parent_epoch = folder_of(path)->epoch;
    }
    *into = name->attributes;
    for (struct handle *handle = handles; handle; handle = handle->next)
        for (struct chunk *chunk = handle->unsent; chunk && handle->inode == into->st_ino; chunk = chunk->next)
            if (chunk->offset + (off_t)chunk->size > into->st_size) into->st_size = chunk->offset + chunk->size;
    pthread_mutex_unlock(&handles_lock);
    return name->error;
}

static int create_file(const char *path, mode_t mode, struct fuse_file_info *file) {
    int fd = on_server(openat(export_fd, below(path), file->flags & ~O_APPEND, mode));
    struct name *name = own(path);
    name->expires = 0;
    if (file->flags & O_CREAT) after_change_in_folder(path, 0);
    if (fd < 0) return fd == -ENOENT && !(file->flags & O_CREAT) ? -ESTALE : fd;
    name->error = fstat(fd, &name->attributes); /* they come with the server's reply */
    name->expires = time(NULL) + seconds;
    struct handle *handle = calloc(1, sizeof *handle);
    pthread_mutex_lock(&handles_lock);
    *handle = (struct handle){handles, fd, name->attributes.st_ino, name, NULL, &handle->unsent, 0};
    file->fh = (uint64_t)(handles = handle);
    pthread_mutex_unlock(&handles_lock);
    return 0;
}

static int open_file(const char *path, struct fuse_file_info *file) { return create_file(path, 0, file); }

static int read_file(const char *path, char *into, size_t size, off_t offset, struct fuse_file_info *file) {
    struct stat now;
    send_writes(handle_of(file)->inode);
    if (!fstat(handle_of(file)->fd, &now) && !now.st_nlink) return -ESTALE;
    return on_server(pread(handle_of(file)->fd, into, size, offset));
}

static int write_file(const char *path, const char *data, size_t size, off_t offset, struct fuse_file_info *file) {
    struct handle *handle = handle_of(file);
    struct chunk *chunk = malloc(sizeof *chunk + size);
    *chunk = (struct chunk){NULL, offset, size};
    memcpy(chunk->data, data, size);
    pthread_mutex_lock(&handles_lock);
    if (!handle->unsent) handle->dirty_since = time(NULL);
    *handle->last = chunk;
    handle->last = &chunk->next;
    pthread_mutex_unlock(&handles_lock);
    return size;
}

static int flush_file(const char *path, struct fuse_file_info *file) {
    return (fcntl(handle_of(file)->fd, F_GETFL) & O_ACCMODE) == O_RDONLY ? 0 : send_writes(handle_of(file)->inode);
}

static int sync_file(const char *path, int data_only, struct fuse_file_info *file) {
    return send_writes(handle_of(file)->inode);
}

static int release_file(const char *path, struct fuse_file_info *file) {
    struct handle *handle = handle_of(file), **link = &handles;
    flush_file(path, file);
    pthread_mutex_lock(&handles_lock);
    while (*link != handle) link = &(*link)->next;
    *link = handle->next;
    pthread_mutex_unlock(&handles_lock);
    close(handle->fd);
    free(handle);
    return 0;
}

static int list_folder(const char *path, void *into, fuse_fill_dir_t add, off_t offset,
                       struct fuse_file_info *file, enum fuse_readdir_flags flags) {
    int fd = on_server(openat(export_fd, below(path), O_RDONLY | O_DIRECTORY));
    own(path)->epoch++;
    if (fd < 0) return own(path)->expires = 0, fd;
    DIR *folder = fdopendir(fd);
    for (struct dirent *entry; (entry = readdir(folder));) {
        struct stat kind = {.st_ino = entry->d_ino, .st_mode = DTTOIF(entry->d_type)};
        add(into, entry->d_name, &kind, 0, 0);
    }
    return closedir(folder);
}

static int make_folder(const char *path, mode_t mode) {
    return after_change_in_folder(path, on_server(mkdirat(export_fd, below(path), mode)));
}

static int remove_file(const char *path) {
    return after_change_in_folder(path, on_server(unlinkat(export_fd, below(path), 0)));
}

static int remove_folder(const char *path) {
    return after_change_in_folder(path, on_server(unlinkat(export_fd, below(path), AT_REMOVEDIR)));
}

static int make_symlink(const char *target, const char *path) {
    return after_change_in_folder(path, on_server(symlinkat(target, export_fd, below(path))));
}

static int make_link(const char *from, const char *to) {
    return after_change_in_folder(to, on_server(linkat(export_fd, below(from), export_fd, below(to), 0)));
}

static int rename_file(const char *from, const char *to, unsigned flags) {
    int result = flags ? -EINVAL : on_server(renameat(export_fd, below(from), export_fd, below(to)));
    return after_change_in_folder(from, after_change_in_folder(to, result));
}

static int read_symlink(const char *path, char *into, size_t size) {
    int length = on_server(readlinkat(export_fd, below(path), into, size - 1));
    return length < 0 ? length : (into[length] = 0);
}

/* As on NFS, a file's unsent writes go first. */
static void before_setting_attributes(const char *path) {
    send_writes(own(path)->attributes.st_ino);
    own(path)->expires = 0;
}

static int set_mode(const char *path, mode_t mode, struct fuse_file_info *file) {
    before_setting_attributes(path);
    return on_server(fchmodat(export_fd, below(path), mode, 0));
}

static int set_times(const char *path, const struct timespec times[2], struct fuse_file_info *file) {
    before_setting_attributes(path);
    return on_server(utimensat(export_fd, below(path), times, AT_SYMLINK_NOFOLLOW));
}

static int set_size(const char *path, off_t size, struct fuse_file_info *file) {
    before_setting_attributes(path);
    int fd = openat(export_fd, below(path), O_WRONLY);
    int result = on_server(fd < 0 ? fd : ftruncate(fd, size));
    close(fd);
    return result;
}

static int free_space(const char *path, struct statvfs *into) { return on_server(fstatvfs(export_fd, into)); }

static void *start(struct fuse_conn_info *connection, struct fuse_config *config) {
    struct stat root;
    pthread_t sender;
    /* The kernel asks here for every attribute and every absence, so this cache is the only one. */
    config->attr_timeout = config->negative_timeout = 0;
    config->entry_timeout = seconds;
    connection->want &= ~FUSE_CAP_READDIRPLUS;
    if (fstat(export_fd, &root) || setgid(root.st_gid) || setuid(root.st_uid)) exit(1);
    pthread_create(&sender, NULL, send_when_due, NULL);
    return NULL;
}

int main(int count, char **words) {
    static const struct fuse_operations operations = {
        .init = start, .getattr = get_attributes, .statfs = free_space,
        .create = create_file, .open = open_file, .read = read_file, .write = write_file,
        .flush = flush_file, .fsync = sync_file, .release = release_file,
        .readdir = list_folder, .mkdir = make_folder, .rmdir = remove_folder,
        .unlink = remove_file, .rename = rename_file,
        .link = make_link, .symlink = make_symlink, .readlink = read_symlink,
        .chmod = set_mode, .utimens = set_times, .truncate = set_size,
    };
    if (count != 5) return 2;
    int counter_fd = open(words[4], O_RDWR | O_CREAT, 0644);
    export_fd = open(words[1], O_RDONLY | O_DIRECTORY);
    if (export_fd < 0 || ftruncate(counter_fd, sizeof *counter)) return 1;
    counter = mmap(NULL, sizeof *counter, PROT_READ | PROT_WRITE, MAP_SHARED, counter_fd, 0);
    seconds = atoi(words[3]);
    umask(0);
    char *for_fuse[] = {words[0], words[2], "-s", "-o", "allow_other"};
    return fuse_main(5, for_fuse, &operations, NULL);
}
