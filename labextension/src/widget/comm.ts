/** A source that asks the kernel, over a widget's comm. */
import type { Source, Update } from '../view/protocol';

interface Incoming {
  id?: string;
  result?: unknown;
  error?: string;
  update?: Update;
  code?: string;
}

/** The part of anywidget's model that is used here. */
export interface Model {
  get(name: 'runs'): string[];
  get(name: 'key' | 'uid' | 'version' | 'kernel_id'): string;
  get(name: 'live' | 'docked' | 'opens' | 'browse'): boolean;
  on(event: 'msg:custom', listener: (message: Incoming) => void): void;
  send(message: unknown): void;
}

export function commSource(model: Model): Source {
  const waiting = new Map<string, (reply: Incoming) => void>();
  const listeners = new Set<(update: Update) => void>();
  let latest: Update | undefined;

  model.on('msg:custom', (message) => {
    if (message.id) waiting.get(message.id)?.(message);
    if (message.update) {
      latest = message.update;
      for (const listener of listeners) listener(latest);
    }
  });

  const source: Source = {
    request: (name, args) =>
      new Promise((resolve, reject) => {
        // Random, since every tab that shows this widget hears every reply.
        const id = Math.random().toString(36).slice(2);
        waiting.set(id, (reply) => {
          waiting.delete(id);
          if (reply.error === undefined) resolve(reply.result as never);
          else reject(new Error(reply.error));
        });
        model.send({ id, name, arguments: args });
      }),
  };
  if (model.get('live')) {
    source.subscribe = (listener) => {
      listeners.add(listener);
      if (latest) listener(latest);
      return () => listeners.delete(listener);
    };
  }
  return source;
}
