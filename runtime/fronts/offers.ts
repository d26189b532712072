import { ServingError } from '../../core/base/errors';
import type { Model } from '../model/model';
import { beingUnloaded, type LoadedArchive } from '../repository/loaded-archive';
import type { ModelAddress, ModelFacts, Offer } from './messages';

/** How a multi-model endpoint knows an archive, and how it reports that archive's failures to SageMaker. */
export interface Registration {
  readonly name: string;
  explain(error: unknown): unknown;
}

/** The archives of the main front process, as the extra ones address them. */
export class Offers {
  private readonly entries = new Map<number, { offer: Offer; archive: LoadedArchive; registration?: Registration }>();
  private lastId = 0;

  get all(): Offer[] {
    return [...this.entries.values()].map(({ offer }) => offer);
  }

  add(archive: LoadedArchive, registration?: Registration): Offer {
    const offer = { id: ++this.lastId, name: registration?.name, contents: archive.contents };
    this.entries.set(offer.id, { offer, archive, registration });
    return offer;
  }

  remove(id: number): void {
    this.entries.delete(id);
  }

  async borrow(address: ModelAddress): Promise<ModelFacts | undefined> {
    const loading = this.entries.get(address.offer)?.archive.find(address.name, address.version);
    const model = await loading?.catch((error: unknown) => Promise.reject(this.explain(address, error)));
    if (!model) throw beingUnloaded(address);
    if (model.mayBeCopied) return undefined;
    const { config, isDecoupled } = model;
    return { config, isDecoupled, labels: new Map(config.output.map(({ name }) => [name, model.labelsOf(name)])) };
  }

  /** Returns undefined once the model's archive has been withdrawn. */
  findModel({ offer, name, version }: ModelAddress): Model | undefined {
    return this.entries.get(offer)?.archive.findLoaded(name, version);
  }

  modelAt(address: ModelAddress): Model {
    const model = this.findModel(address);
    if (!model) throw beingUnloaded(address);
    return model;
  }

  explain({ offer }: ModelAddress, error: unknown): ServingError {
    return ServingError.from(this.entries.get(offer)?.registration?.explain(error) ?? error);
  }
}
