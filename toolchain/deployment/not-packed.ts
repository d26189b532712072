/**
 * Stands in for the hash of an archive that was not packed. Its file does not exist, so a deploy of that assembly fails
 * as it publishes, with this in the message.
 */
export const NOT_PACKED = 'not-packed-so-synthesise-this-stack-first';
