/** Quotes text for a command that we print, so that pasting the command into a shell passes the text unchanged. */
export function shellWord(text: string): string {
  return /^[\w./=@+-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
