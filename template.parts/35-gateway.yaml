Parameters:
  # ---- The crawl gateway ----
  CrawlPriceJpy:
    Type: String
    Default: "1.2"
    AllowedPattern: '[0-9]{1,6}(\.[0-9]{1,6})?'
    Description: The price of a crawl, in yen, where the publisher has set none.
  CrawlMultipliers:
    Type: String
    Default: 1,1,1.3
    AllowedPattern: '([0-9]{1,3}(\.[0-9]{1,3})?, ?){2}[0-9]{1,3}(\.[0-9]{1,3})?'
    Description: What the price is multiplied by for learning, search and inference crawlers.
  PublisherSharePercent:
    Type: Number
    Default: 70
    MinValue: 0
    MaxValue: 100
  UnkeyedRequestsPerMinute:
    Type: Number
    Default: 100
    MinValue: 1
    Description: The limit for one address of an AI crawler that has no key. A key has its own.
  SignatureLifetimeSeconds:
    Type: Number
    Default: 600
    MinValue: 30
    MaxValue: 86400
    Description: The longest life that a Web Bot Auth signature may have.

Conditions:
  # False in the sandbox, whose emulator gives a pseudo parameter no value in a condition.
  OnAws: !Equals [!Ref AWS::Partition, aws]

Resources:
  # ============================= Crawl: the edge =============================

  # Proves to the proxy that a call came through CloudFront.
  EdgeSecret:
    Type: AWS::SecretsManager::Secret
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      GenerateSecretString:
        PasswordLength: 48
        ExcludeCharacters: "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"

  EdgeFunction:
    Type: AWS::CloudFront::Function
    Properties:
      Name: !Sub ${AWS::StackName}-${AWS::Region}
      AutoPublish: true
      FunctionConfig:
        Comment: Sends AI crawlers to the proxy, and everyone else to the publisher's origin
        Runtime: cloudfront-js-2.0
      FunctionCode: |
        import cf from 'cloudfront';

        // Written from crawlers.csv by `python -m sekisho.sandbox.edge.tokens`.
        const CRAWLERS = ' gptbot oai-searchbot chatgpt-user claudebot anthropic-ai claude-searchbot claude-user google-extended google-cloudvertexbot gemini-deep-research perplexitybot perplexity-user meta-externalagent facebookbot meta-externalfetcher amazonbot bytespider ccbot duckassistbot mistralai-user ';

        function handler(event) {
          const request = event.request;
          const headers = request.headers;
          if (headers['x-sekisho-loop']) return loop();
          if (/^(SSL|TLSv1(\.[01])?:)/.test(joined(headers['cloudfront-viewer-tls']))) {
            return refuse(403, 'Use TLS 1.2 or later.');
          }
          Object.keys(headers).forEach(function (name) {
            if (name.startsWith('x-sekisho-')) delete headers[name];
          });
          const host = headers.host ? headers.host.value.toLowerCase() : '';
          headers['x-sekisho-host'] = {value: host};
          if (!event.context.endpoint) return toProxy(event); // only a tenant has one

          const origin = cf.distributionTenant.parameters.get('origin');
          const paywall = cf.distributionTenant.parameters.get('policy') === 'paywall';
          const parts = /^(https?):\/\/(.+?)(?::(\d+))?$/.exec(origin);
          if (parts[2] === host.replace(/\.?(:\d+)?$/, '')) return loop();
          const licence = request.uri === '/.well-known/rsl.xml' || (paywall && request.uri === '/robots.txt');
          if (licence || isCrawler(headers)) {
            headers['x-sekisho-tenant'] = {value: (paywall ? 'paywall ' : 'open ') + origin};
            return toProxy(event);
          }
          headers['x-sekisho-loop'] = {value: '1'};
          headers['x-forwarded-host'] = {value: host};
          cf.updateRequestOrigin({
            domainName: parts[2],
            customHeaders: {}, // or it would inherit the proxy's secret
            connectionAttempts: 3,
            customOriginConfig: {
              protocol: parts[1],
              port: Number(parts[3] || (parts[1] === 'https' ? 443 : 80)),
              sslProtocols: ['TLSv1.2']
            }
          });
          return request;
        }

        function isCrawler(headers) {
          if (headers['x-hackii-api-key']) return true;
          if (/tag="web-bot-auth"/.test(joined(headers['signature-input']))) return true;
          return joined(headers['user-agent']).toLowerCase().split(/[^a-z0-9_-]+/).some(
            function (word) { return CRAWLERS.includes(' ' + word + ' '); }
          );
        }

        // API Gateway decodes paths and text bodies, so it is shown neither.
        function toProxy(event) {
          const request = event.request;
          const headers = request.headers;
          const query = request.rawQueryString();
          headers['x-sekisho-target'] = {value: request.uri + (query === undefined ? '' : '?' + query)};
          headers['x-sekisho-method'] = {value: request.method};
          headers['x-sekisho-address'] = {value: event.viewer.ip};
          headers['x-sekisho-time'] = {value: String(Date.now())};
          headers['x-sekisho-visit'] = {value: event.context.requestId}; // a cache key of its own
          ['content-type', 'x-forwarded-for'].forEach(function (name) {
            if (headers[name]) headers['x-sekisho-' + name] = {value: joined(headers[name])};
          });
          headers['content-type'] = {value: 'application/octet-stream'};
          request.uri = '/';
          request.querystring = {};
          return request;
        }

        function joined(header) {
          if (!header) return '';
          return (header.multiValue || [header]).map(function (each) { return each.value; }).join(', ');
        }

        function loop() {
          return refuse(508, "This site's origin leads back to the gateway. Give it a name of its own.");
        }

        function refuse(status, text) {
          const headers = {'content-type': {value: 'text/plain'}, 'cache-control': {value: 'no-store'}};
          return {statusCode: status, headers: headers, body: text + '\n'};
        }

  # Nothing is cached unless the origin says so. CloudFront does not act on Vary, so the headers
  # on which pages usually vary are always part of the key.
  EdgeCachePolicy:
    Type: AWS::CloudFront::CachePolicy
    Properties:
      CachePolicyConfig:
        Name: !Sub ${AWS::StackName}-${AWS::Region}
        MinTTL: 0
        DefaultTTL: 0
        MaxTTL: 31536000
        ParametersInCacheKeyAndForwardedToOrigin:
          EnableAcceptEncodingGzip: false
          EnableAcceptEncodingBrotli: false
          CookiesConfig: {CookieBehavior: all}
          QueryStringsConfig: {QueryStringBehavior: all}
          HeadersConfig:
            HeaderBehavior: whitelist
            Headers:
              - x-sekisho-host
              - x-sekisho-visit
              - accept
              - accept-encoding
              - accept-language
              - authorization
              - origin

  # The path entrance: /<domain>/<path> on CloudFront's own domain.
  PathDistribution:
    Type: AWS::CloudFront::Distribution
    Properties:
      DistributionConfig:
        Comment: !Sub ${AWS::StackName} path entrance
        Enabled: true
        HttpVersion: http2and3
        IPV6Enabled: true
        Origins:
          - Id: proxy
            DomainName: !Sub ${ProxyApi}.execute-api.${AWS::Region}.${AWS::URLSuffix}
            ConnectionAttempts: 1 # each further attempt would be another crawl
            OriginCustomHeaders:
              - HeaderName: x-sekisho-secret
                HeaderValue: !Sub "{{resolve:secretsmanager:${EdgeSecret}}}"
            CustomOriginConfig:
              OriginProtocolPolicy: https-only
              OriginSSLProtocols: [TLSv1.2]
              OriginReadTimeout: 35
              OriginKeepaliveTimeout: 60
        DefaultCacheBehavior:
          TargetOriginId: proxy
          ViewerProtocolPolicy: https-only
          AllowedMethods: [GET, HEAD, OPTIONS, PUT, PATCH, POST, DELETE]
          CachePolicyId: 4135ea2d-6df8-44a3-9df3-4b5a84be39ad # CachingDisabled
          OriginRequestPolicyId: b689b0a8-53d0-40ab-baf2-68738e2966ac # AllViewerExceptHostHeader, which adds CloudFront-Viewer-TLS
          FunctionAssociations:
            - {EventType: viewer-request, FunctionARN: !GetAtt EdgeFunction.FunctionARN}

  # Publishers' own domains. Each is a tenant of this distribution, with its own certificate.
  SitesDistribution:
    Type: AWS::CloudFront::Distribution
    Properties:
      DistributionConfig:
        Comment: !Sub ${AWS::StackName} publishers' domains
        Enabled: true
        HttpVersion: http2and3
        ConnectionMode: tenant-only
        TenantConfig:
          ParameterDefinitions:
            - {Name: origin, Definition: {StringSchema: {Required: true}}}
            - {Name: policy, Definition: {StringSchema: {Required: true}}}
        ViewerCertificate: {CloudFrontDefaultCertificate: true, MinimumProtocolVersion: TLSv1.2_2021}
        Origins:
          - Id: proxy
            DomainName: !Sub ${ProxyApi}.execute-api.${AWS::Region}.${AWS::URLSuffix}
            ConnectionAttempts: 1
            OriginCustomHeaders:
              - HeaderName: x-sekisho-secret
                HeaderValue: !Sub "{{resolve:secretsmanager:${EdgeSecret}}}"
            CustomOriginConfig:
              OriginProtocolPolicy: https-only
              OriginSSLProtocols: [TLSv1.2]
              OriginReadTimeout: 35
              OriginKeepaliveTimeout: 60
        DefaultCacheBehavior:
          TargetOriginId: proxy
          ViewerProtocolPolicy: redirect-to-https
          AllowedMethods: [GET, HEAD, OPTIONS, PUT, PATCH, POST, DELETE]
          CachePolicyId: !Ref EdgeCachePolicy
          OriginRequestPolicyId: b689b0a8-53d0-40ab-baf2-68738e2966ac # AllViewerExceptHostHeader, which adds CloudFront-Viewer-TLS
          FunctionAssociations:
            - {EventType: viewer-request, FunctionARN: !GetAtt EdgeFunction.FunctionARN}
        CustomErrorResponses: # CloudFront would keep these for 10 s, whatever the origin says
          - {ErrorCode: 404, ErrorCachingMinTTL: 0}
          - {ErrorCode: 414, ErrorCachingMinTTL: 0}
          - {ErrorCode: 500, ErrorCachingMinTTL: 0}
          - {ErrorCode: 501, ErrorCachingMinTTL: 0}
          - {ErrorCode: 502, ErrorCachingMinTTL: 0}
          - {ErrorCode: 503, ErrorCachingMinTTL: 0}
          - {ErrorCode: 504, ErrorCachingMinTTL: 0}

  SitesConnectionGroup:
    Type: AWS::CloudFront::ConnectionGroup
    Condition: OnAws # the sandbox's emulator has no such resource
    Properties:
      Name: !Sub ${AWS::StackName}-${AWS::Region}
      Enabled: true
      Ipv6Enabled: true

  # ============================= Crawl: the proxy =============================

  ProxyApi:
    Type: AWS::ApiGatewayV2::Api
    Properties:
      Name: !Sub ${AWS::StackName}-proxy
      ProtocolType: HTTP

  ProxyStage:
    Type: AWS::ApiGatewayV2::Stage
    Properties:
      ApiId: !Ref ProxyApi
      StageName: $default
      AutoDeploy: true

  ProxyIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref ProxyApi
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt ProxyFunction.Arn
      PayloadFormatVersion: "2.0"
      TimeoutInMillis: 30000

  ProxyRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref ProxyApi
      RouteKey: $default
      Target: !Sub integrations/${ProxyIntegration}

  ProxyPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref ProxyFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${ProxyApi}/*

  ProxyFunction:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-proxy
      CodeUri: functions/proxy/
      MemorySize: 1024
      Timeout: 45 # API Gateway's 30 s, and then the work that follows the reply
      LoggingConfig: {LogGroup: !Ref ProxyLogs}
      Environment:
        Variables:
          CRAWL_TABLE: !Ref CrawlTable
          COUNTERS_TABLE: !Ref CountersTable
          BILLING_QUEUE: !Ref BillingQueue
          BODIES_BUCKET: !Ref BodiesBucket
          EDGE_SECRET: !Sub "{{resolve:secretsmanager:${EdgeSecret}}}"
          API_URL: !If [HasPublicApiUrl, !Ref PublicApiUrl, !GetAtt HttpApi.ApiEndpoint]
          CRAWL_PRICE_JPY: !Ref CrawlPriceJpy
          CRAWL_MULTIPLIERS: !Ref CrawlMultipliers
          PUBLISHER_SHARE_PERCENT: !Ref PublisherSharePercent
          UNKEYED_RPM: !Ref UnkeyedRequestsPerMinute
          SIGNATURE_LIFETIME_S: !Ref SignatureLifetimeSeconds
      Policies:
        - Statement:
            - Effect: Allow
              Action: dynamodb:GetItem
              Resource: !GetAtt CrawlTable.Arn
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:UpdateItem, dynamodb:DeleteItem]
              Resource: !GetAtt CountersTable.Arn
            - Effect: Allow # what a key had spent before it set a cap
              Action: dynamodb:Query
              Resource: !GetAtt BooksTable.Arn
            - Effect: Allow
              Action: sqs:SendMessage*
              Resource: !GetAtt BillingQueue.Arn
            - Effect: Allow
              Action: [s3:PutObject, s3:GetObject]
              Resource: !Sub ${BodiesBucket.Arn}/*

  # Holds the only copy of a billing event whose proxy died before sending it.
  ProxyLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties: {RetentionInDays: !Ref LogRetentionDays}

  # Rate windows, free tiers and caps, request ids, nonces, and counts of unpaid crawls.
  CountersTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      TimeToLiveSpecification: {AttributeName: expires, Enabled: true}
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}

  # Replies too large for Lambda, each behind a short-lived link.
  BodiesBucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      LifecycleConfiguration:
        Rules:
          - {Status: Enabled, ExpirationInDays: 1}

  # ============================= Crawl: metering =============================

  BillingQueue:
    Type: AWS::SQS::Queue
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      VisibilityTimeout: 365
      MessageRetentionPeriod: 1209600
      RedrivePolicy: {deadLetterTargetArn: !GetAtt BillingDeadLetters.Arn, maxReceiveCount: 10}

  BillingDeadLetters:
    Type: AWS::SQS::Queue
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties: {MessageRetentionPeriod: 1209600}

  MeterFunction:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-meter
      CodeUri: functions/meter/
      Timeout: 60
      LoggingConfig: {LogGroup: !Ref MeterLogs}
      Environment:
        Variables:
          NOTICES_QUEUE: !Ref NoticesQueue
          NOTICES_TABLE: !Ref NoticesTable
          CRAWL_PRICE_JPY: !Ref CrawlPriceJpy
          CRAWL_MULTIPLIERS: !Ref CrawlMultipliers
          PUBLISHER_SHARE_PERCENT: !Ref PublisherSharePercent
      Policies:
        - !Ref LedgerPostPolicy
        - Statement:
            - Effect: Allow
              Action: sqs:SendMessage*
              Resource: !GetAtt NoticesQueue.Arn
            - Effect: Allow # which sites have a webhook
              Action: dynamodb:BatchGetItem
              Resource: !GetAtt NoticesTable.Arn
              Condition:
                ForAllValues:StringLike: {"dynamodb:LeadingKeys": ["endpoint#*"]}
            - Effect: Allow
              Action:
                - sqs:ReceiveMessage
                - sqs:DeleteMessage
                - sqs:ChangeMessageVisibility
                - sqs:GetQueueAttributes
              Resource: !GetAtt BillingQueue.Arn

  # Few, large batches: entries that share a line share its write, and contend less.
  MeterMapping:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      FunctionName: !Ref MeterFunction
      EventSourceArn: !GetAtt BillingQueue.Arn
      BatchSize: 2000
      MaximumBatchingWindowInSeconds: 3
      ScalingConfig: {MaximumConcurrency: 4}
      FunctionResponseTypes: [ReportBatchItemFailures]
      Enabled: !If [TriggersOn, true, false]

  MeterLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties: {RetentionInDays: !Ref LogRetentionDays}

  ReconcileFunction:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-reconcile
      CodeUri: functions/reconcile/
      MemorySize: 1024
      Timeout: 840
      LoggingConfig: {LogGroup: !Ref ReconcileLogs}
      Environment:
        Variables:
          PROXY_LOG_GROUP: !Ref ProxyLogs
          COUNTERS_TABLE: !Ref CountersTable
          BILLING_QUEUE: !Ref BillingQueue
          CRAWL_PRICE_JPY: !Ref CrawlPriceJpy
          CRAWL_MULTIPLIERS: !Ref CrawlMultipliers
          PUBLISHER_SHARE_PERCENT: !Ref PublisherSharePercent
      Policies:
        - !Ref HeartbeatPolicy
        - !Ref LedgerPostPolicy
        - Statement:
            - Effect: Allow
              Action: dynamodb:BatchGetItem
              Resource: !GetAtt EntriesTable.Arn
            - Effect: Allow
              Action:
                - dynamodb:GetItem
                - dynamodb:Query
                - dynamodb:PutItem
                - dynamodb:UpdateItem
                - dynamodb:DeleteItem
              Resource: !GetAtt CountersTable.Arn
            - Effect: Allow
              Action: sqs:SendMessage*
              Resource: !GetAtt BillingQueue.Arn
            - Effect: Allow
              Action: logs:FilterLogEvents
              Resource:
                - !GetAtt ProxyLogs.Arn
                - !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:${ProxyLogs}
      Events:
        Schedule:
          Type: ScheduleV2
          Properties:
            Name: !Sub ${AWS::StackName}-reconcile
            ScheduleExpression: rate(15 minutes)
            State: !Ref Triggers

  ReconcileLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties: {RetentionInDays: !Ref LogRetentionDays}

Outputs:
  EdgeUrl:
    Description: The path entrance. A keyed crawler fetches <this>/<domain>/<path>.
    Value: !If [HasPublicEdgeUrl, !Ref PublicEdgeUrl, !Sub "https://${PathDistribution.DomainName}"]
  ProxyApiId:
    Value: !Ref ProxyApi
