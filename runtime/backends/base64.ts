/** JSON cannot carry a file's bytes, so callers send base64. No format of images or audio begins with 16 such characters. */
export function fromBase64(element: Buffer): Buffer {
  const match = /^(data:[\w/+.-]+;base64,)?[\w+/-]{16}/.exec(element.toString('latin1', 0, 64));
  return match ? Buffer.from(element.toString('latin1', match[1]?.length ?? 0), 'base64') : element;
}
