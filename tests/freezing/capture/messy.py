"""Cells as people write them. Each defines a `train` that needs no parameter."""

FILES = {
    "beside/__init__.py": "from .inner import VALUE",
    "beside/inner.py": "VALUE = 'package'",
    "extra/appended.py": "VALUE = 'appended'",
    "late.py": "import beside\nVALUE = 'late ' + beside.VALUE\ndef word(): return VALUE",
    "words.txt": "one\ntwo",
    "elsewhere/src/editable/__init__.py": "VALUE = 'editable'",
}

PATTERNS = {
    "decorator": """
def twice(f):
    @functools.wraps(f)
    def wrapper(*args, **kwargs): return 2 * f(*args, **kwargs)
    return wrapper
@twice
def train(x=4): return x""",
    "decorator without wraps": """
def loud(f): return lambda **kwargs: f(**kwargs).upper()
@loud
def train(word="a"): return word""",
    "partial": "def fit(a, b): return a - b\ntrain = functools.partial(functools.partial(fit, b=1), 5)",
    "lambdas in a dict": "steps = {n: (lambda x, n=n: x * n) for n in (2, 3)}\ntrain = lambda: [f(1) for f in steps.values()]",
    "bound method": "class Fit:\n    def __init__(self): self.k = 3\n    def go(self): return self.k\ntrain = Fit().go",
    "class method": "class Fit:\n    k = 4\n    @classmethod\n    def go(cls): return cls.k\ntrain = Fit.go",
    "callable object": "class Fit:\n    def __call__(self): return 5\ntrain = Fit()",
    "nested class, pickled": """
class Outer:
    class Inner:
        k = 6
def train(): return pickle.loads(pickle.dumps(Outer.Inner())).k""",
    "redefined class": """
class Net:
    k = "old"
old = Net()
class Net:
    k = "new"
def train(): return [old.k, Net.k, isinstance(old, Net)]""",
    "super, slots and an abstract base": """
class Base(abc.ABC):
    __slots__ = ("k",)
    def __init__(self): self.k = 1
    @abc.abstractmethod
    def go(self): ...
class Child(Base):
    def __init__(self): super().__init__()
    @property
    def twice(self): return 2 * self.k
    def go(self): return self.twice
child = Child()
def train(): return child.go()""",
    "frozen dataclass": """
@dataclasses.dataclass(frozen=True)
class Config:
    sizes: tuple = dataclasses.field(default_factory=tuple)
config = Config((1, 2))
def train(): return dataclasses.asdict(dataclasses.replace(config, sizes=(3,)))""",
    "named tuples": """
Pair = collections.namedtuple("Pair", "a b")
class Point(typing.NamedTuple):
    x: int
pair = Pair(1, Point(2))
def train(): return pair.b.x""",
    "enum": "class Mode(enum.Flag):\n    A = 1\n    B = 2\nmode = Mode.A | Mode.B\ndef train(): return Mode.B in mode",
    "generic": "T = typing.TypeVar('T')\nclass Box(typing.Generic[T]):\n    item: T\ndef train(): return str(Box[int])",
    "cached helper": "@functools.cache\ndef fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)\ndef train(): return fib(20)",
    "cached property": "class Lazy:\n    @functools.cached_property\n    def k(self): return 7\ndef train(): return Lazy().k",
    "single dispatch": """
@functools.singledispatch
def kind(x): return "other"
@kind.register
def _(x: int): return "int"
def train(): return [kind(1), kind("a")]""",
    "generator helper": "def batches(n):\n    yield from range(n)\ndef train(): return list(batches(3))",
    "context manager": """
@contextlib.contextmanager
def timer(): yield "timed"
def train():
    with timer() as word: return word""",
    "mutual recursion": "def even(n): return n == 0 or odd(n - 1)\ndef odd(n): return n > 0 and even(n - 1)\ndef train(): return even(8)",
    "a global that a helper sets": "def load():\n    global loaded\n    loaded = 9\ndef train(): return load() or loaded",
    "defaultdict of a lambda": "counts = collections.defaultdict(lambda: 3)\ndef train(): return counts['new']",
    "file open for reading": "words = open('words.txt')\ndef train(): return words.seek(0) or words.read()",
    "the kernel's stdout": "out = sys.stdout\ndef train(): return out.write('abc')",
    "display": "def train(): return display('shown')",
    "asks whether it is in a notebook": """
def bar():
    try: get_ipython()
    except NameError: pass
    return "either way"
def train(): return bar()""",
    "package beside the notebook": "import beside\ndef train(): return beside.VALUE",
    "import inside the function": "def train():\n    from late import VALUE\n    return VALUE",
    "optional import": "def train():\n    try: import not_installed\n    except ImportError: return 'without'",
    "sys.path": "sys.path.append('extra')\ndef train(): return __import__('appended').VALUE",
    "editable install": """
class Finder:  # as setuptools installs one: the package is on no path
    def find_spec(name, path=None, target=None):
        if name == "editable":
            return importlib.util.spec_from_file_location(name, os.path.abspath("elsewhere/src/editable/__init__.py"))
sys.meta_path.append(Finder)
import editable
def train(): return editable.VALUE""",
    "os.environ": "os.environ['FROM_A_CELL'] = 'set'\ndef train(): return os.environ['FROM_A_CELL']",
    "process pool": """
def square(x): return x * x
def train():
    with multiprocessing.get_context("fork").Pool(2) as pool: return pool.map(square, [2, 3])""",
    "a global named in a string": "class Small: k = 1\nARCHS = ['Small']\ndef train(): return [globals()[ARCHS[0]].k, eval('Small.k')]",
    "joblib on a local module": "import joblib, late\ndef train(): return joblib.Parallel(2)([joblib.delayed(late.word)()])",
    "pandas with a query and a bar": """
import pandas as pd, tqdm
tqdm.tqdm.pandas()
least = 1
def train(): return pd.DataFrame({"a": [1, 2]}).query("a > @least").a.progress_apply(str).tolist()""",
    "numpy's error mode": """
import numpy as np
np.seterr(divide="raise")
def train():
    try: return str(np.ones(1) / 0)
    except FloatingPointError: return 'raised'""",
}
