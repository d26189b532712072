// The accounts whose registries hold AWS's images, by region.
import { CfnMapping, type Stack, Token } from 'aws-cdk-lib';

const USUAL_ACCOUNT = '763104351884';
const USUAL_REGIONS = `us-east-1 us-east-2 us-west-1 us-west-2 ca-central-1 sa-east-1 eu-west-1 eu-west-2 eu-west-3 eu-central-1
eu-north-1 ap-south-1 ap-northeast-1 ap-northeast-2 ap-southeast-1 ap-southeast-2`;

/** The accounts of AWS's Deep Learning Containers, as version 2.27 of the `sagemaker-core` package lists them. */
const ACCOUNTS: Readonly<Record<string, string>> = {
  ...Object.fromEntries(USUAL_REGIONS.split(/\s/).map((region) => [region, USUAL_ACCOUNT])),
  'af-south-1': '626614931356',
  'ap-east-1': '871362719292',
  'ap-east-2': '975050140332',
  'ap-northeast-3': '364406365360',
  'ap-south-2': '772153158452',
  'ap-southeast-3': '907027046896',
  'ap-southeast-4': '457447274322',
  'ap-southeast-5': '550225433462',
  'ap-southeast-6': '633930458069',
  'ap-southeast-7': '590183813437',
  'ca-west-1': '204538143572',
  'cn-north-1': '727897471807',
  'cn-northwest-1': '727897471807',
  'eu-central-2': '380420809688',
  'eu-south-1': '692866216735',
  'eu-south-2': '503227376785',
  'il-central-1': '780543022126',
  'me-central-1': '914824155844',
  'me-south-1': '217643126080',
  'mx-central-1': '637423239942',
  'us-gov-east-1': '446045086412',
  'us-gov-west-1': '442386744353',
};

/** The accounts of Triton's releases before 23.12, as AWS's example notebooks list them. */
const EARLY_TRITON_ACCOUNTS: Readonly<Record<string, string>> = {
  'af-south-1': '774647643957',
  'ap-east-1': '110948597952',
  'ap-northeast-1': '941853720454',
  'ap-northeast-2': '151534178276',
  'ap-south-1': '763008648453',
  'ap-southeast-1': '324986816169',
  'ap-southeast-2': '355873309152',
  'ca-central-1': '464438896020',
  'cn-north-1': '472730292857',
  'cn-northwest-1': '474822919863',
  'eu-central-1': '746233611703',
  'eu-north-1': '601324751636',
  'eu-south-1': '966458181534',
  'eu-west-1': '802834080501',
  'eu-west-2': '205493899709',
  'eu-west-3': '254080097072',
  'me-south-1': '836785723513',
  'sa-east-1': '756306329178',
  'us-east-1': '785573368785',
  'us-east-2': '007439368137',
  'us-west-1': '710691900526',
  'us-west-2': '301217895009',
};

/** The account for the stack's region. If the region is a token, a mapping in the template looks it up. */
export function awsAccount(stack: Stack, isEarlyTriton = false): string {
  const [id, accounts] = isEarlyTriton
    ? ['AwsEarlyTritonAccounts', EARLY_TRITON_ACCOUNTS]
    : ['AwsContainerAccounts', ACCOUNTS];
  if (Token.isUnresolved(stack.region)) {
    const regions = Object.entries(accounts).map(([region, account]) => [region, { account }]);
    const mapping =
      (stack.node.tryFindChild(id) as CfnMapping | undefined) ??
      new CfnMapping(stack, id, { mapping: Object.fromEntries(regions) });
    return mapping.findInMap(stack.region, 'account');
  }
  const account = accounts[stack.region];
  if (!account)
    throw new Error(
      `the account of AWS's ${isEarlyTriton ? 'early Triton images' : 'containers'} in ${stack.region} is unknown here; give the runtime's option account`,
    );
  return account;
}
