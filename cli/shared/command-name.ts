/**
 * How the user starts this command, for the hints that it prints. The wheel's launcher sets `argv0`: a Python project
 * has no npm package for `npx smserve` to find, so npx would look for that name in the registry.
 */
export const COMMAND_NAME = process.argv0 === 'smserve' ? 'smserve' : 'npx smserve';
