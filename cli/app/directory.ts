import { quote, quoteAll, suggest } from '../../core/base/text';
import type { EndpointDefinition } from './definitions';

/** Looks an app's endpoints up by their name on AWS, or by their construct id where only one endpoint has it. */
export class EndpointDirectory {
  constructor(readonly definitions: readonly EndpointDefinition[]) {}

  /** The shortest name that finds this endpoint. */
  nameOf(definition: EndpointDefinition): string {
    const { constructId, endpointName = constructId } = definition;
    return (
      [constructId, endpointName].sort((a, b) => a.length - b.length).find((name) => this.find(name) === definition) ??
      endpointName
    );
  }

  /** As on AWS, case does not matter in an endpoint's name. */
  find(name: string): EndpointDefinition | undefined {
    const withId = this.withId(name);
    const named = this.definitions.find(({ endpointName }) => endpointName?.toLowerCase() === name.toLowerCase());
    return named ?? (withId.length === 1 ? withId[0] : undefined);
  }

  /** Says why `find` found nothing. */
  explainMissing(name: string): string {
    const namesOf = (definitions: readonly EndpointDefinition[]) =>
      definitions.map((definition) => this.nameOf(definition));
    const withId = this.withId(name);
    if (withId.length > 1)
      return `Several endpoints have the id ${quote(name)}; use one of ${quoteAll(namesOf(withId))}`;
    return `Endpoint ${quote(name)} not found; ${suggest(name, namesOf(this.definitions))}`;
  }

  private withId(id: string): EndpointDefinition[] {
    return this.definitions.filter(({ constructId }) => constructId === id);
  }
}
