/**
 * The folder of the built server, which also holds the workers' programs and the runtime's manifest. The build puts
 * every module into one file there, so this is right only in built code.
 */
export const BUNDLE_DIRECTORY = __dirname;
