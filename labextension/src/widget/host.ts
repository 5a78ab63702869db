/** What the lab extension lends to widgets, so that each need not bring the view along. */
import type { Source } from '../view/protocol';

export interface Host {
  version: string;
  mountRun(element: HTMLElement, source: Source, id: string): () => void;
  /** Show the run in the right sidebar. Only JupyterLab has one. */
  dock?: (source: Source, id: string, kernelId: string) => void;
}

const KEY = Symbol.for('jupyter-expman');

export function lend(host: Host): void {
  Reflect.set(globalThis, KEY, host);
}

export function borrow(): Host | undefined {
  return Reflect.get(globalThis, KEY) as Host | undefined;
}
