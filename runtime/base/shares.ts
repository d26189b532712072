/**
 * Divides memory among owners, so that those who are stuck cannot take all of it. An owner may hold as much as is still
 * free, and so at most half. Beyond that total, each may hold `ownBytes` whatever the others hold.
 */
export class Shares {
  private readonly held = new Map<unknown, number>();
  private usedBytes = 0;

  constructor(
    private readonly totalBytes: number,
    private readonly ownBytes: number,
  ) {}

  heldBy(owner: unknown): number {
    return this.held.get(owner) ?? 0;
  }

  /** Returns false, and takes nothing, if the owner may not have that much more. */
  take(owner: unknown, bytes: number): boolean {
    const wanted = this.heldBy(owner) + bytes;
    // Very many stuck owners could exhaust memory with their own shares alone, so those have a total too.
    const isOwn = wanted <= this.ownBytes && this.usedBytes + bytes <= 2 * this.totalBytes;
    if (!isOwn && wanted > this.totalBytes - this.usedBytes) return false;
    this.held.set(owner, wanted);
    this.usedBytes += bytes;
    return true;
  }

  give(owner: unknown, bytes: number): void {
    const left = this.heldBy(owner) - bytes;
    if (left > 0) this.held.set(owner, left);
    else this.held.delete(owner);
    this.usedBytes -= bytes;
  }
}
