/** The colours of trials. */

/** The same as in jupyter_expman/views/curves.py. */
const COLORS = [
  '#4e79a7 #f28e2b #59a14f #e15759 #b07aa1 #17a2b8 #c9a227 #9c755f #e377c2 #7f7f7f',
  '#6f5bd6 #b5540b #1b9e77 #c2185b #8bc34a #64b5f6 #ff8a80 #827717 #26c6a6 #ab47bc',
].flatMap((line) => line.split(' '));

/** Each round starts one further on, or a grid's every tenth trial would look the same. */
export function colorOf(index: number): string {
  return COLORS[(index + Math.floor(index / COLORS.length)) % COLORS.length] as string;
}

/** In a comparison, each run's colours start this far after those of the run before. */
export const colorsTaken = (size: number) => Math.min(size, 10);
