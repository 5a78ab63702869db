/** The flask that marks the sidebar's tab. */
import { LabIcon } from '@jupyterlab/ui-components';

export const flaskIcon = new LabIcon({
  name: 'jupyter-expman:flask',
  svgstr:
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" width="16">' +
    '<path class="jp-icon3 jp-icon-selectable" fill="#616161" fill-rule="evenodd" ' +
    'd="M8 2h8v2h-1v5.2l5.7 9.8a2 2 0 0 1-1.7 3H5a2 2 0 0 1-1.7-3L9 9.2V4H8zm3 2v5.8L8.6 14h6.8L13 9.8V4z"/></svg>',
});
