import { linkSync, lstatSync, mkdirSync, openSync, rmSync, symlinkSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { quote } from '../base/text';

/**
 * The empty folder that an archive is unpacked into. Symbolic links are made last, so nothing can be written through
 * one, and no file needs the checks of its whole path that make a general extractor slow. `UnpackBudget` has vetted
 * the names.
 */
export class Destination {
  private readonly folders = new Set<string>();
  private readonly links = new Map<string, { readonly name: string; readonly target: string }>();

  constructor(private readonly root: string) {}

  addFolder(name: string): void {
    const path = resolve(this.root, name);
    if (!this.folders.has(path)) mkdirSync(path, { recursive: true });
    this.folders.add(path);
  }

  /** Returns a descriptor to write the content to, which the caller closes. */
  addFile(name: string, mode: number): number {
    return openSync(this.vacate(name), 'wx', mode & 0o100 ? 0o755 : 0o644);
  }

  addHardLink(name: string, original: string): void {
    const from = resolve(this.root, original);
    const link = this.links.get(from);
    if (link) this.addLink(name, link.target);
    // tar writes a file that it is given twice as a link to itself.
    else if (from !== resolve(this.root, name)) linkSync(from, this.vacate(name));
  }

  addLink(name: string, target: string): void {
    this.links.set(this.vacate(name), { name, target });
  }

  finish(): void {
    for (const [path, { name, target }] of this.links) {
      if (lstatSync(path, { throwIfNoEntry: false }))
        throw new Error(
          `entry ${quote(name)} is a link that other entries lead through; pack it again with tar --dereference`,
        );
      symlinkSync(target, path);
    }
  }

  /** A later entry replaces an earlier one of the same name. */
  private vacate(name: string): string {
    const path = resolve(this.root, name);
    this.addFolder(dirname(path));
    this.links.delete(path);
    if (lstatSync(path, { throwIfNoEntry: false })) rmSync(path);
    return path;
  }
}
