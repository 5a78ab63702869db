/** A list of names, each with its text. */
import { Fragment } from 'preact';

export function Facts({ facts }: { facts: [string, string][] }) {
  return (
    <dl class="expman-facts">
      {facts.map(([name, text]) => (
        <Fragment key={name}>
          <dt title={name}>{name}</dt>
          <dd>{text}</dd>
        </Fragment>
      ))}
    </dl>
  );
}
