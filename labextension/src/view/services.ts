/** What a host does in its own way. The view has a plain stand-in for each. */
import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { Axis, Bundle } from './protocol';

export interface Question {
  title: string;
  detail: string;
  code?: string;
  items?: string[];
  accept: string;
  /** The label of the other button. By default it is Keep. */
  decline?: string;
}

export interface Preferences {
  smoothing: number;
  axis: Axis;
  logScale: boolean;
  foldConstants: boolean;
}

export type IconName = 'back' | 'close' | 'more' | 'refresh' | 'tab';

/** An item of a menu. Without an action it is disabled. */
export type Item = [label: string, act: (() => void) | false];

/** A button of a toolbar. No two in one toolbar have the same icon. */
export interface Tool {
  icon: IconName;
  /** Its tooltip. */
  label: string;
  /** What stands beside the icon. */
  text?: string;
  busy?: boolean;
  opensMenu?: boolean;
  press: (button: HTMLElement) => void;
}

export interface HostToolbar {
  /** The view fills it. */
  title: HTMLElement;
  /** Set the tools on each side of the title. */
  show: (before: Tool[], after: Tool[]) => void;
  dispose: () => void;
}

export interface Services {
  /** Each as SVG. */
  icons?: Record<IconName, { svgstr: string }>;
  addToolbar?: (place: HTMLElement) => HostToolbar;
  showMenu?: (groups: Item[][], below: HTMLElement) => void;
  preferences?: Preferences;
  confirm?: (question: Question) => Promise<boolean>;
  notify?: (text: string) => void;
  /** Returns false if no notebook is open. */
  insertCell?: (code: string, output?: Bundle) => boolean;
  /** Takes a path from the project's folder. */
  openNotebook?: (path: string) => Promise<void>;
  openTensorBoard?: (experiment: string) => void;
  /** Where the list of runs, with its button for that, is out of sight. */
  newRun?: () => void;
  openInTab?: (runs: string[]) => void;
}

export const ServicesContext = createContext<Services>({});

export const useServices = () => useContext(ServicesContext);

export function usePreferences(): Preferences {
  return (
    useServices().preferences ?? {
      smoothing: 0.6,
      axis: 'step',
      logScale: false,
      foldConstants: true,
    }
  );
}
