// SageMaker's own messages, from the API, a stack's events or a ModelError.

import { NO_COPY_MESSAGE } from '../../../core/base/platform';
import { quote } from '../../../core/base/text';
import { type Rule, rule } from './rule';

const READ_LOGS = "the reason is in the container's log, which smserve diagnose ENDPOINT reads";

export const PLATFORM_RULES: readonly Rule[] = [
  rule(
    'QUOTA_EXCEEDED',
    [/service limit '([^']+)' is (\d+)/, /ResourceLimitExceeded(?![\s\S]{0,200}service limit ')/],
    ([quota, value]) => [
      `the account's quota ${quota ? `${quote(quota)} is ${value}, which is` : 'is'} too low for this endpoint`,
      `ask for more in Service Quotas, or choose another type${value === '0' ? '' : '. Endpoints that you no longer need count too, and an update needs room for both fleets'}`,
    ],
  ),
  rule(
    'NO_CAPACITY',
    [
      /InsufficientInstanceCapacity|Unable to provision requested ML compute capacity/,
      /Unable to locate at least \d+ availability zone/,
    ],
    [
      "AWS has no instance of that type free, or none in the subnets' zones",
      'try again later, or give fallbackInstanceTypes, or subnets in more zones',
    ],
  ),
  rule(
    'ARCHIVE_INVALID',
    [
      /Failed to (?:extract|decompress and extract) model (?:data|contents)/,
      /not a valid tar\.gz|[Nn]ot a gzip(?:ped)? file|not in gzip format/,
    ],
    [
      'the model data could not be unpacked: it is not a whole .tar.gz, or has too many files or too many bytes for the volume',
      'run smserve check on the archive, and pack it again with smserve pack; for a large one, set volumeSize or deploy it uncompressed',
    ],
  ),
  rule(
    'MODEL_DATA_UNREADABLE',
    [/Could not (?:access|find) model data/, /Failed to download model data/, /Could not list (?:objects|model data)/],
    (_parts, { line }) => [
      `SageMaker could not read the model data${/\/\. /.test(line) ? ', whose address ends in a slash, so it is a folder and not an archive' : ': no object has that key, or the role may not read it'}`,
      "check that the key names a .tar.gz in the endpoint's region, or is declared as an uncompressed prefix, and then that the role has s3:GetObject; a VPC needs an S3 endpoint",
    ],
  ),
  rule(
    'IMAGE_UNAVAILABLE',
    [
      /Requested image \S+ not found|The image \S+ does not exist|Failed to pull (?:container )?image/,
      /cannot pull \S+|does not grant ecr:|Invalid ECR image URI|make sure all images included in the model/,
      /Unsupported manifest media type/,
    ],
    (_parts, { line }) =>
      line.includes('manifest')
        ? [
            'the image has an OCI manifest, and SageMaker takes only a Docker one',
            'build it with --provenance=false --output type=docker,oci-mediatypes=false',
          ]
        : [
            'SageMaker could not pull the image',
            "check that its tag exists in the endpoint's region, and that the role and the repository's policy allow the pull",
          ],
  ),
  rule(
    'NOT_MULTI_MODEL_IMAGE',
    [
      /does not contain required \S+multi-models=true/,
      /"GET \/models HTTP\/[\d.]+" 40[45]/,
      /MultiModel mode is not supported/,
    ],
    [
      "the endpoint is a multi-model one, and the image or the instance type does not support that: SageMaker needs the /models API on the container's one port",
      'use an image that has it, as Runtime.bundled() does, or deploy a single-model endpoint',
    ],
  ),
  rule(
    'TARGET_MODEL',
    [
      /is not a multi-model endpoint/,
      /is a multi-model endpoint.{0,60}target model/,
      /[Tt]arget ?[Mm]odel header.{0,40}(?:required|missing)/,
    ],
    (_parts, { text }) =>
      /not a multi-model/.test(text)
        ? ['the request names a TargetModel, and the endpoint has only one model', 'leave TargetModel out']
        : [
            'the request names no TargetModel, and the endpoint is a multi-model one',
            "pass the archive's name as TargetModel",
          ],
  ),
  rule('COMPONENT_NAME', [/Inference Component Name header is (required|not allowed)/], ([problem]) =>
    problem === 'required'
      ? [
          'the request names no inference component, and the endpoint serves only those',
          "pass the component's name as InferenceComponentName, or as --component to smserve invoke",
        ]
      : ['the request names an inference component, and the endpoint has none', 'leave InferenceComponentName out'],
  ),
  rule(
    'COMPONENT_AT_ZERO',
    [NO_COPY_MESSAGE],
    [
      'the inference component has no copy in service: it has scaled to zero, or is still starting',
      'retry for ten minutes or so while a copy starts, or set minCopies to 1 if callers cannot wait',
    ],
  ),
  rule(
    'COMPONENT_NO_ROOM',
    [/not enough hardware resources on the instances/],
    [
      "no instance has room for a copy of the inference component. SageMaker keeps part of each instance's memory and cores for itself, and an update needs room for new copies beside the old ones",
      "lower the component's memory or cpuCores, or raise maxInstances. On an endpoint that is only minutes old, try again",
    ],
  ),
  rule(
    'SCALE_TO_ZERO_REFUSED',
    [/Min instance count needs to be greater than 0/],
    [
      'SageMaker does not offer scaling to zero instances in this region',
      'set minInstances to 1, or use another region',
    ],
  ),
  rule(
    'VARIANT_SCALED',
    [/must be deregistered as scalable targets?/],
    [
      'the update removes a variant, or changes its instance type, while autoscaling is on for it',
      'deploy once with no autoScaling on that variant, and then make the change',
    ],
  ),
  rule(
    'RESOURCE_NOT_FOUND',
    [
      /Could not find (model|endpoint configuration|endpoint) "?([^\s"]+)"/,
      /(Endpoint) (\S+) of account \S+ not found/,
    ],
    ([kind = '', name = '']) => [
      `the ${kind.toLowerCase()} ${quote(name.replace(/.*\//, ''))} does not exist in this account and region`,
      'check the name and the region; if an old endpoint config names a deleted model, make a new config',
    ],
  ),
  rule('NAME_TAKEN', [/Cannot create already existing (endpoint configuration|endpoint|model)/], ([kind]) => [
    `an earlier ${kind} has that name, perhaps from a deploy that failed`,
    'choose another name, or delete that one if nothing uses it',
  ]),
  rule(
    'ENDPOINT_BUSY',
    [/Cannot update (?:in-progress|failed) endpoint/],
    [
      'the endpoint is still changing, or has failed, and cannot be updated in that state',
      'wait for it, or delete it if it has failed',
    ],
  ),
  rule(
    'PAYLOAD_TOO_LARGE',
    [
      /Request Entity Too Large|client intended to send too large body|error \(413\)|Payload Too Large/,
      /Message size exceed limit|[Rr]esponse (?:body |size |payload )?(?:is )?too large|oversized body|TooLongFrameException/,
    ],
    [
      "the request or the response is larger than the container's limit, or than SageMaker's for real-time inference",
      "send less at a time, or use asyncInference. Up to that limit, TS_MAX_REQUEST_SIZE, TS_MAX_RESPONSE_SIZE and their MMS_ twins raise the container's",
    ],
  ),
  rule(
    'MODEL_LOADING',
    [/ModelNotReadyException/],
    [
      'the archive was still being downloaded or loaded when the request ran out of time',
      'send the request again, and preload large archives',
    ],
  ),
  rule(
    'THROTTLED',
    [/ThrottlingException/],
    [
      'SageMaker throttled the calls',
      "retry with backoff, and add instances, or raise a serverless endpoint's maxConcurrency",
    ],
  ),
  rule(
    'ACCESS_DENIED',
    [
      /is not authorized to perform:? (\S+)/,
      /\((?:AccessDenied|403)\) when calling the (\w+) operation/,
      /Unable to locate credentials|Could not assume role/,
    ],
    ([action]) => [
      action
        ? `the caller or the endpoint's role may not perform ${action}`
        : 'the role could not be assumed, or the code found no credentials, as under network isolation',
      'grant that one action on that resource, or correct the trust policy',
    ],
  ),
  rule('PARAMETER_INVALID', [/validation errors? detected: (.*)/, /Parameter validation failed:\s(.*)/], ([reason]) => [
    `a call to SageMaker has an invalid parameter: ${reason}`,
    'correct that parameter',
  ]),
];

/** These say only that something went wrong, so anything else in the log comes first. */
export const PLATFORM_SYMPTOMS: readonly Rule[] = [
  rule(
    'CONTAINER_DID_NOT_START',
    [/CannotStartContainerError/],
    [
      "the image could not be started with the argument serve: its entry point is missing or not executable, it is for another processor, or the host's GPU driver is too old for it",
      'try docker run IMAGE serve, build for linux/amd64, and on a GPU set inferenceAmiVersion',
    ],
  ),
  rule(
    'SERVERLESS_START_TIMEOUT',
    [/Unable to successfully stand up your model/],
    [
      "the serverless endpoint's container did not pass its health check within 3 minutes: its model failed to load, or loads too slowly",
      `${READ_LOGS}. If it shows no error, raise memory, which adds vCPUs too, and install nothing at load`,
    ],
  ),
  rule(
    'PING_FAILED',
    [/did not pass the ping health check/, /model process exited/],
    [
      'the container exited, or never answered /ping with a 200, which usually means that the model failed to load',
      READ_LOGS,
    ],
  ),
  rule(
    'INVOCATION_TIMEOUT',
    [
      /invocation timed out while waiting/,
      /could not get a response from|Unable to get response from algorithm/,
      /upstream timed out|Read timeout on endpoint URL/,
    ],
    [
      'the container gave no response in time: either its model never loaded, or the request takes longer than the 60 seconds of real-time inference',
      'look for a failed load with smserve diagnose ENDPOINT; if there is none, send less at a time, or use asyncInference',
    ],
  ),
  rule(
    'UPSTREAM_DOWN',
    [
      /502 Bad Gateway|while connecting to upstream|upstream prematurely closed/,
      /host='localhost'.{0,80}?Max retries exceeded with url: \/v1\/models/,
    ],
    [
      "the container's nginx or handler got no answer from the model server behind it, which has not started or has crashed",
      READ_LOGS,
    ],
  ),
  rule(
    'SAGEMAKER_FAILED',
    [/Request to service failed|InternalFailure|An internal error occurred/],
    [
      'SageMaker failed on its own side, and gives no reason',
      'try again, then with another instance type, and then ask AWS Support',
    ],
  ),
];
