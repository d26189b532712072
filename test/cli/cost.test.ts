// Every price here is made up, in the format that AWS documents for its offer files.
import { readdirSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { App, CfnParameter, NestedStack, Size, Stack } from 'aws-cdk-lib';
import { Schedule } from 'aws-cdk-lib/aws-applicationautoscaling';
import { beforeAll, expect, test } from 'vitest';
import { addressOfPrices } from '../../cli/cost/price-source';
import {
  InferenceComponentEndpoint,
  InstanceType,
  Runtime,
  ServerlessEndpoint,
  SingleModelEndpoint,
} from '../../dist/lib';
import { listen } from '../support/aws';
import { folder, write } from '../support/files';
import { run, smserve } from '../support/processes';
import { bucketOf, CPU, GPU } from '../support/stacks';

const RATES: [usagetype: string, price: string, unit?: string, regionCode?: string][] = [
  ['USE1-Train:ml.g5.xlarge', '9.0000000000'],
  ['USE1-Host:ml.g5.xlarge', '1.0000000000'],
  ['USE1-Host:ml.g6.xlarge', '2.0000000000'],
  ['USE1-Host:ml.c7i.xlarge', '0.1000000000'],
  ['USE1-AsyncInf:ml.c7i.xlarge', '0.2000000000'],
  ['USE1-Host:ml.m5.large', '0.0000000000'],
  ['USE1-Host:ml.c5.large', '0.1000000000'],
  ['USE1-Host:ml.c5.large', '0.3000000000'],
  ['USE1-ServerlessInf:Mem-2GB', '0.0001000000', 'Second'],
  ['USE1-ProvisionedConcurrency:Usage-2GB', '0.0000100000', 'seconds'],
  ['USE1-ProvisionedConcurrency:Mem-2GB', '0.0000500000', 'seconds'],
  ['EU-Host:ml.c7i.xlarge', '0.5000000000', 'Hrs', 'eu-west-1'],
];

const publicationDate = '2026-01-02T03:04:05Z';
const PRODUCTS = RATES.map(([usagetype, USD, unit = 'Hrs', regionCode = 'us-east-1'], index) => {
  const sku = `SKU${index}`;
  const dimension = { rateCode: `${sku}.T.R`, beginRange: '0', endRange: 'Inf', unit, pricePerUnit: { USD } };
  return {
    product: { sku, attributes: { servicecode: 'AmazonSageMaker', locationType: 'AWS Region', regionCode, usagetype } },
    terms: {
      OnDemand: { [`${sku}.T`]: { sku, offerTermCode: 'T', priceDimensions: { [dimension.rateCode]: dimension } } },
    },
    publicationDate,
  };
});
const bySku = (pick) => Object.fromEntries(PRODUCTS.map((each) => [each.product.sku, pick(each)]));
const OFFER = JSON.stringify({
  formatVersion: 'v1.0',
  offerCode: 'AmazonSageMaker',
  publicationDate,
  products: bySku(({ product }) => product),
  terms: { OnDemand: bySku(({ terms }) => terms.OnDemand) },
});

const runtime = Runtime.fromContainer('123456789012.dkr.ecr.us-east-1.amazonaws.com/any:1');
const saved = (content: string | Buffer) => join(folder({ 'index.json': content }), 'index.json');

function synth(define: (stack: Stack) => void) {
  const app = new App({ outdir: folder(), context: { 'cdk-sagemaker-serving:customResources': false } });
  define(new Stack(app, 'Anywhere'));
  return app.synth().directory;
}

let assembly: string;
beforeAll(() => {
  assembly = synth((stack) => {
    const single = (id: string, props = {}, scope = stack) =>
      new SingleModelEndpoint(scope, id, { runtime, instanceType: CPU, ...props });
    single('Fixed', { instanceCount: 2 });
    const autoScaling = { minInstances: 2, maxInstances: 3, concurrentRequests: 4 };
    const split = single('Split', {
      instanceType: GPU,
      fallbackInstanceTypes: [InstanceType.of('ml.g6.xlarge')],
      autoScaling,
    });
    split.addShadowVariant('Next', { instanceType: CPU });
    split.scalableTarget.scaleOnSchedule('Peak', { schedule: Schedule.cron({ minute: '0' }), maxCapacity: 5 });
    single('Queued', {
      asyncInference: { bucket: bucketOf(stack) },
      autoScaling: { minInstances: 0, maxInstances: 2 },
    });
    for (const minCopies of [0, 2])
      new InferenceComponentEndpoint(stack, `Pool${minCopies}`, {
        instanceType: GPU,
        minInstances: 0,
        maxInstances: 4,
      }).addComponent('A', { runtime, autoScaling: { minCopies, maxCopies: 4 } });
    const memory = Size.gibibytes(2);
    new ServerlessEndpoint(stack, 'Rare', { runtime, memory, maxConcurrency: 2 });
    new ServerlessEndpoint(stack, 'Warm', { runtime, memory, maxConcurrency: 3, provisionedConcurrency: 1 });
    const ireland = new Stack(App.of(stack), 'Ireland', { env: { region: 'eu-west-1' } });
    const inIreland = Runtime.fromContainer('123456789012.dkr.ecr.eu-west-1.amazonaws.com/any:1');
    single('Nested', { runtime: inIreland }, new NestedStack(ireland, 'Inner'));
  });
});

const NO_REGION = { AWS_REGION: undefined, AWS_DEFAULT_REGION: undefined };
const cost = (args: string[], env = {}, app = assembly) =>
  run(smserve('cost', app, ...args), { env: { ...NO_REGION, ...env } });
const inVirginia = (prices: string, ...more: string[]) => ['--prices', prices, '--region', 'us-east-1', ...more];
const boundsOf = ({ stdout }) =>
  Object.fromEntries(JSON.parse(stdout).endpoints.map(({ endpoint, least, most }) => [endpoint, [least, most]]));

const EXPECTED = {
  Fixed: [146, 146],
  Split: [2 * 730 + 73, 5 * 1460 + 73],
  Queued: [0, 292],
  Pool0: [0, 2920],
  Pool2: [1460, 2920],
  Rare: [0, 525.6],
  Warm: [26.28, 683.28],
  Nested: [365, 365],
};

test.each([
  ['an offer file', OFFER],
  ['one saved as UTF-16', Buffer.from(`\ufeff${OFFER}`, 'utf16le')],
  ['the output of get-products', JSON.stringify({ PriceList: PRODUCTS.map((each) => JSON.stringify(each)) })],
])('each way of hosting has a least and a most, from %s', async (_title, content) => {
  expect(boundsOf(await cost(inVirginia(saved(content), '--json')))).toEqual(EXPECTED);
});

test('the table shows what is paid for, the total, and the day of the prices', async () => {
  const { code, stdout } = await cost(['--prices', saved(OFFER)], { AWS_REGION: 'us-east-1' });
  expect(code).toBe(0);
  expect(stdout).toMatch(
    /^Split +us-east-1 +\$1,533.00 +\$7,373.00\n {2}AllTraffic +2 to 5 x ml.g5.xlarge or ml.g6.xlarge/m,
  );
  expect(stdout).toMatch(/^Total +\$3,530.28 +\$15,224.88$.*prices of 2026-01-02/ms);
});

test('a price that is missing, zero or ambiguous is never made up, and neither is a total', async () => {
  const app = synth((stack) => {
    for (const [id, name] of Object.entries({ Absent: 'r5', Free: 'm5', Twice: 'c5' }))
      new SingleModelEndpoint(stack, id, { runtime, instanceType: InstanceType.of(`ml.${name}.large`) });
    const instanceCount = new CfnParameter(stack, 'Count', { type: 'Number' }).valueAsNumber;
    new SingleModelEndpoint(stack, 'Later', { runtime, instanceType: CPU, instanceCount });
    new SingleModelEndpoint(stack, 'Queued', {
      runtime,
      instanceType: GPU,
      asyncInference: { bucket: bucketOf(stack) },
    });
  });
  const { code, stdout } = await cost(inVirginia(saved(OFFER)), {}, app);
  expect(code).toBe(2);
  expect(stdout.match(/.* has no price.*/g)).toEqual([
    'Absent has no price: the price list has no Host:ml.r5.large in us-east-1.',
    'Free has no price: the price list has no Host:ml.m5.large in us-east-1.',
    'Twice has no price: the price list has several prices for Host:ml.c5.large in us-east-1.',
    'Later has no price: its capacity is only known after a deployment.',
  ]);
  expect(stdout).toMatch(/^Queued .*at the real-time price +\$730.00 +\$730.00\nTotal +no price +no price$/m);
});

test.each([
  ['cut short', OFFER.slice(0, -20), 'is not a whole price list in JSON'],
  ['CSV', '"FormatVersion","v1.0"\n', 'is the price list as CSV'],
  ["another service's", JSON.stringify({ offerCode: 'AmazonEC2', products: {} }), 'is the price list of AmazonEC2'],
])('a saved copy that is %s is refused', async (_title, content, message) => {
  expect(await cost(inVirginia(saved(content)))).toMatchObject({ code: 1, stderr: expect.stringContaining(message) });
});

test('a region is never guessed', async () => {
  expect((await cost(['--prices', saved(OFFER)])).stderr).toContain('names no region, and prices differ by region');
  expect((await cost(['--region', '../x', '--offline'])).stderr).toContain("'../x' is not a region's code");
});

test('a download is cached for a day, and used after that only if there is no other', async () => {
  let [requests, status] = [0, 200];
  const url = await listen((_request, response) => {
    requests++;
    response.writeHead(status).end(OFFER);
  });
  const cache = folder();
  const priced = (...more: string[]) => cost(inVirginia(url, '--json', ...more), { SMSERVE_CACHE_DIR: cache });
  expect((await priced('--offline')).stderr).toContain('is not in the cache');
  expect([boundsOf(await priced()), boundsOf(await priced()), requests]).toEqual([EXPECTED, EXPECTED, 1]);

  const [entry] = readdirSync(join(cache, 'prices'));
  utimesSync(join(cache, 'prices', entry), 0, 0);
  status = 503;
  const stale = await priced();
  expect([boundsOf(stale), stale.stderr]).toEqual([
    EXPECTED,
    expect.stringContaining('(status 503), so the cached list'),
  ]);
  write(cache, { [`prices/${entry}`]: '{"rates": [' });
  expect(await priced()).toMatchObject({ code: 1, stderr: expect.stringContaining('give that file with --prices') });
});

test("by default the list is the region's own offer file", () => {
  expect(addressOfPrices('eu-west-1')).toMatch(
    /^https:.*\/offers\/v1.0\/aws\/AmazonSageMaker\/current\/eu-west-1\/index.json$/,
  );
});
