// A step that is a model in any form which the runtime serves: a file, a folder or an archive.

import { statSync } from 'node:fs';
import { basename, join, posix } from 'node:path';
import { type DescribeOptions, describeArchive } from '../../core/archive/describe';
import { openModel } from '../../core/archive/unpack';
import { stopsLoad, throwIfAny } from '../../core/base/findings';
import { wireShape } from '../../core/config/shapes';
import { ModelFiles } from '../../core/files/model-files';
import { temporaryStorage } from '../../core/files/storage';
import { handlerFormatOf } from '../../core/formats/registry';
import { SAVED_MODEL_FILE } from '../../core/formats/tensorflow/checks';
import type { ArchiveDescription, ModelDescription } from '../../core/model/description';
import { requestDatatype } from '../../core/model/sample-values';
import { entryModel } from '../../core/serving/call-graph';
import { withCodeChecked } from '../code-checks/check-code';
import { isEngineFile, readEngine } from './engine-step';
import { readHandler } from './handler-step';
import { atSource, inFolderOfLinks, relocating } from './links';
import { type Port, refuse, withDeclared } from './ports';
import type { ReadStep } from './read-step';
import { isScript, readScript } from './script-step';
import type { StepSpec } from './spec';

const ARCHIVE = /\.(tar\.gz|tgz|tar|zip|mar)$/i;

/** `scratch` holds what is unpacked, so it must last until the pipeline has been packed. */
export async function readModel(spec: StepSpec, scratch: string, options: DescribeOptions): Promise<ReadStep> {
  const { path = '' } = spec;
  const isFile = statSync(path).isFile();
  if (isFile && isScript(path)) return readScript(spec);
  if (isFile && isEngineFile(path)) return readEngine(spec, path, scratch);
  if (isFile && !ARCHIVE.test(path))
    return inFolderOfLinks({ [basename(path)]: path }, scratch, (files) => readFolder(spec, files, scratch, options));
  const { directory } = await openModel(path, { ...temporaryStorage(), directory: scratch });
  return relocating(
    (found) => atSource(found, { '': path }) ?? found,
    () => readFolder(spec, new ModelFiles(directory), scratch, options),
  );
}

async function readFolder(
  spec: StepSpec,
  files: ModelFiles,
  scratch: string,
  options: DescribeOptions,
): Promise<ReadStep> {
  const archive = describeArchive(files, options);
  const entry = entryModel(archive, "give one model's folder");
  if (archive.models.some(({ source }) => source.file)) return withOwnConfig(spec, files, archive, entry);

  const { handler, versions } = entry;
  const saved = handler?.savedModels?.at(-1);
  const file = saved ? posix.join(saved.directory, SAVED_MODEL_FILE) : versions.at(-1)?.file;
  if (file && isEngineFile(file) && !handler?.script && !handlerFormatOf(entry)?.hasManifest)
    return readEngine(spec, join(files.root, file), scratch);
  if (file && !handler && isScript(file)) return readScript(spec, join(files.root, file, '..'));
  throwIfAny(entry.findings.filter(stopsLoad));
  return readHandler(
    spec,
    join(files.root, archive.top),
    withCodeChecked(archive, files, options).models.find(({ name }) => name === entry.name) ?? entry,
  );
}

/** The models keep their configs and their names, since they may call each other. */
function withOwnConfig(
  spec: StepSpec,
  files: ModelFiles,
  archive: ArchiveDescription,
  entry: ModelDescription,
): ReadStep {
  throwIfAny(archive.models.flatMap(({ findings }) => findings.filter(stopsLoad)));
  if (spec.maxBatchSize !== undefined)
    refuse(spec, 'it has both maxBatchSize and a config.pbtxt', 'set max_batch_size in the config');
  const config = entry.versions.at(-1)?.config ?? entry.config;
  const portsOf = (kind: 'input' | 'output') => {
    const read = config[kind].map((tensor): Port => {
      const isColumn = config.max_batch_size > 0 && tensor.reshape?.shape.length === 0;
      return {
        name: tensor.name,
        datatypes: [requestDatatype(tensor.data_type)],
        shape: isColumn ? [-1] : wireShape(config, tensor),
        isFixed: true,
        isOptional: 'optional' in tensor && tensor.optional,
      };
    });
    return withDeclared(spec, kind, read, 'all');
  };
  const outputs = portsOf('output');
  const isLone = entry.directory === archive.top;
  const hasWrittenName = isLone && 'name' in entry.source.lines;
  const modelName = isLone && !hasWrittenName ? spec.name : entry.name;
  const links: Record<string, string> = {};
  for (const model of archive.models) {
    const name = model === entry ? modelName : model.name;
    // A repository's shared requirements would otherwise be left behind.
    const shared =
      model.python?.requirements.files.filter((path) => path === posix.join(archive.top, 'requirements.txt')) ?? [];
    const own = files.children(model.directory).map((child) => posix.join(model.directory, child));
    for (const path of [...shared, ...own]) links[`${name}/${posix.basename(path)}`] = join(files.root, path);
  }
  return {
    spec,
    modelName,
    inputs: portsOf('input'),
    outputs: () => outputs,
    batchSize: config.max_batch_size,
    keepsRowsApart: config.max_batch_size > 0 && !config.sequence_batching,
    links,
  };
}
