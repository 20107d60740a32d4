AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Sekisho. An AI answer feed, a pay-per-crawl gateway and an MCP server on one ledger.

Parameters:
  # ---- The stack ----
  Architecture:
    Type: String
    Default: arm64
    AllowedValues: [arm64, x86_64]
  LogRetentionDays:
    Type: Number
    Default: 30
    AllowedValues: [7, 14, 30, 60, 90, 180, 365]
  BillingTimeZone:
    Type: String
    Default: Asia/Tokyo
    AllowedPattern: UTC|[A-Z][A-Za-z]+(/[A-Z][A-Za-z0-9_+-]+)+
    ConstraintDescription: must be a time zone such as Asia/Tokyo
    Description: Where billing days and months begin. Set it before the first charge.
  ReserveConcurrency:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Reserve each executor's concurrency. A new AWS account has none to reserve.
  PublicApiUrl:
    Type: String
    Default: ""
    AllowedPattern: (https?://[^/ ]+)?
    ConstraintDescription: must be like https://name.example, with no path or final slash
    Description: The API's address, if you put a domain of your own in front of it.
  PublicEdgeUrl:
    Type: String
    Default: ""
    AllowedPattern: (https?://[^/ ]+)?
    ConstraintDescription: must be like https://name.example, with no path or final slash
    Description: The same for the crawl gateway's path entrance.
  Triggers:
    Type: String
    Default: ENABLED
    AllowedValues: [ENABLED, DISABLED]
    Description: DISABLED pauses every schedule and queue consumer. Messages wait in their queues.
  AllowLoopback:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Lets functions call this machine in the sandbox. It has no effect on AWS.

  # ---- Statements ----
  IssuerName:
    Type: String
    Default: ""
    MaxLength: 100
    Description: Your business's name, as invoices show it.
  IssuerRegistrationNumber:
    Type: String
    Default: ""
    AllowedPattern: (T[0-9]{13})?
    ConstraintDescription: must be T and 13 digits, with no hyphen or space
    Description: Your number as an issuer of Japanese qualified invoices, if you have one.
  IssuerPaymentDetails:
    Type: String
    Default: ""
    MaxLength: 200
    Description: Where to pay, as invoices show it.
  TaxPercent:
    Type: String
    Default: "10"
    AllowedPattern: '[0-9]{1,2}(\.[0-9]{1,3})?'
    ConstraintDescription: must be a number below 100, such as 10
    Description: Consumption tax, added to each invoice.

  # ---- Feed ----
  FeedExecutorsPerPlatform:
    Type: Number
    Default: 2
    AllowedValues: [2, 3, 4, 8, 16, 32]
    Description: The most executors that each AI platform's lane runs.
  FeedTasksPerExecutor:
    Type: String
    Default: "16"
    AllowedPattern: "([1-9]|[1-5][0-9]|6[0-4])(, ?(openai|anthropic|gemini|perplexity|xai|deepseek|bedrock|openai_compatible)=([1-9]|[1-5][0-9]|6[0-4]))*"
    ConstraintDescription: must be like 16 or 16,anthropic=4, with numbers from 1 to 64
    Description: How many tasks an executor asks at once, 1 to 64, then any exceptions, such as 16,anthropic=4.
  FeedRequestsPerMinute:
    Type: String
    Default: "1200"
    AllowedPattern: "[1-9][0-9]*(, ?(openai|anthropic|gemini|perplexity|xai|deepseek|bedrock|openai_compatible)=[1-9][0-9]*)*"
    ConstraintDescription: must be like 1200 or 1200,anthropic=50
    Description: The bound for each AI platform, then any exceptions, such as 1200,anthropic=50.
  FeedRetentionDays:
    Type: Number
    Default: 90
    MinValue: 7
    MaxValue: 3650
    Description: How long prompts and answers are kept. A task's id and voucher are kept for good.
  GeminiGrounding:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Let Gemini search. Google's terms forbid reselling grounded answers.

  # ---- The crawl gateway ----
  CrawlPriceJpy:
    Type: String
    Default: "1.2"
    AllowedPattern: '[0-9]{1,6}(\.[0-9]{1,6})?'
    ConstraintDescription: must be a number such as 1.2, with at most six decimals
    Description: The price of a crawl, in yen, where the publisher has set none.
  CrawlMultipliers:
    Type: String
    Default: 1,1,1.3
    AllowedPattern: '([0-9]{1,3}(\.[0-9]{1,3})?, ?){2}[0-9]{1,3}(\.[0-9]{1,3})?'
    ConstraintDescription: must be three numbers such as 1,1,1.3
    Description: What the price is multiplied by for learning, search and inference crawlers.
  PublisherSharePercent:
    Type: Number
    Default: 70
    MinValue: 0
    MaxValue: 100
    Description: The publisher's part of each charge. The rest is your fee.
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

  # ---- Insights ----
  StorySchedule:
    Type: String
    Default: rate(1 hour)
    AllowedPattern: (rate|cron)\(.+\)
    ConstraintDescription: must be like rate(1 hour) or cron(0 * * * ? *)
    Description: How often Instagram stories are saved. The alarm expects at least every 2 hours.

  # ---- Operations ----
  AlarmEmail:
    Type: String
    Default: ""
    AllowedPattern: '([^@, ]+@[^@, ]+\.[^@, ]+)?'
    ConstraintDescription: must be one mail address
    Description: Where alarms are sent. SNS first mails a link to confirm the address.

Mappings:
  # Eight lanes share the executor function, and CloudFormation cannot multiply.
  Executors:
    "2": {EachLane: 2, AllLanes: 16}
    "3": {EachLane: 3, AllLanes: 24}
    "4": {EachLane: 4, AllLanes: 32}
    "8": {EachLane: 8, AllLanes: 64}
    "16": {EachLane: 16, AllLanes: 128}
    "32": {EachLane: 32, AllLanes: 256}

Conditions:
  # False in the sandbox, whose emulator gives a pseudo parameter no value in a condition.
  OnAws: !Equals [!Ref AWS::Partition, aws]
  HasPublicApiUrl: !Not [!Equals [!Ref PublicApiUrl, ""]]
  HasPublicEdgeUrl: !Not [!Equals [!Ref PublicEdgeUrl, ""]]
  TriggersOn: !Equals [!Ref Triggers, ENABLED]
  ReserveExecutors: !Equals [!Ref ReserveConcurrency, "true"]
  HasAlarmEmail: !Not [!Equals [!Ref AlarmEmail, ""]]

Globals:
  Function:
    Runtime: python3.13
    Architectures: [!Ref Architecture]
    Handler: handler.handler
    MemorySize: 512
    Layers: [!Ref SharedLayer]
    Environment:
      Variables:
        STACK_NAME: !Ref AWS::StackName
        BILLING_TIME_ZONE: !Ref BillingTimeZone
        # On AWS it would expose Lambda's runtime API to site owners.
        ALLOW_LOOPBACK: !If [OnAws, "false", !Ref AllowLoopback]
        JOBS_TABLE: !Ref JobsTable
        ENTRIES_TABLE: !Ref EntriesTable
        BOOKS_TABLE: !Ref BooksTable
        ISSUER_NAME: !Ref IssuerName
        ISSUER_REGISTRATION_NUMBER: !Ref IssuerRegistrationNumber
        ISSUER_PAYMENT_DETAILS: !Ref IssuerPaymentDetails

# Records outlive the stack, and so do buckets, which CloudFormation cannot delete unless they are
# empty. RetainExceptOnCreate still lets a first deployment that fails clean up after itself.
Resources:
  # ================================ Shared ================================

  SharedLayer:
    Type: AWS::Serverless::LayerVersion
    Metadata:
      BuildMethod: python3.13
      BuildArchitecture: !Ref Architecture
    Properties:
      ContentUri: shared/
      CompatibleRuntimes: [python3.13]
      CompatibleArchitectures: [!Ref Architecture]
      RetentionPolicy: Delete

  JobsTable:
    Type: AWS::DynamoDB::Table
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}

  HeartbeatPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Lets a scheduled job record its last success
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: dynamodb:PutItem
            Resource: !GetAtt JobsTable.Arn

  # SAM lets every function write to any log group, and the reconcile job bills what it finds in
  # the proxy's. So every other function carries this.
  DenyProxyLogsPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Stops a function from writing to the log of the proxy
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Action: logs:PutLogEvents
            Resource: !GetAtt ProxyLogs.Arn

  OperatorToken:
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: The operator's bearer token for the API and the dashboard
      GenerateSecretString:
        PasswordLength: 48
        ExcludePunctuation: true
        ExcludeCharacters: "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~" # the same, for the sandbox

  # The public API. The dashboard and the MCP server each add their route.
  HttpApi:
    Type: AWS::ApiGatewayV2::Api
    Properties:
      Name: !Sub ${AWS::StackName}-api
      ProtocolType: HTTP

  HttpApiStage:
    Type: AWS::ApiGatewayV2::Stage
    Properties:
      ApiId: !Ref HttpApi
      StageName: $default
      AutoDeploy: true
      DefaultRouteSettings: {ThrottlingRateLimit: 200, ThrottlingBurstLimit: 400}

  # ================================ Ledger ================================

  EntriesTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
        - {AttributeName: line_pk, AttributeType: S}
        - {AttributeName: line_sk, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      GlobalSecondaryIndexes:
        - IndexName: line
          KeySchema:
            - {AttributeName: line_pk, KeyType: HASH}
            - {AttributeName: line_sk, KeyType: RANGE}
          Projection: {ProjectionType: ALL}

  BooksTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
        - {AttributeName: payee_pk, AttributeType: S}
        - {AttributeName: payee_sk, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      GlobalSecondaryIndexes:
        - IndexName: payee
          KeySchema:
            - {AttributeName: payee_pk, KeyType: HASH}
            - {AttributeName: payee_sk, KeyType: RANGE}
          Projection: {ProjectionType: KEYS_ONLY}

  LedgerPostPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Lets a function post entries, but not call UpdateItem or DeleteItem on them
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: dynamodb:PutItem
            Resource: !GetAtt EntriesTable.Arn
          - Effect: Allow
            Action:
              - dynamodb:GetItem
              - dynamodb:PutItem
              - dynamodb:UpdateItem
              - dynamodb:ConditionCheckItem
            Resource: !GetAtt BooksTable.Arn

  LedgerReadPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Lets a function read entries, rollups and statements
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:Query]
            Resource:
              - !GetAtt EntriesTable.Arn
              - !Sub ${EntriesTable.Arn}/index/line
              - !GetAtt BooksTable.Arn
              - !Sub ${BooksTable.Arn}/index/payee

  CloseFunction:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-close
      CodeUri: functions/close/
      Timeout: 900
      MemorySize: 1769
      Environment:
        Variables:
          TAX_PERCENT: !Ref TaxPercent
      LoggingConfig: {LogGroup: !Ref CloseLogs}
      Policies:
        - !Ref DenyProxyLogsPolicy
        - !Ref HeartbeatPolicy
        - !Ref LedgerReadPolicy
        - Statement:
            - Effect: Allow
              Action: [dynamodb:PutItem, dynamodb:UpdateItem]
              Resource: !GetAtt BooksTable.Arn
      Events:
        Schedule:
          Type: ScheduleV2
          Properties:
            Name: !Sub ${AWS::StackName}-close
            ScheduleExpression: rate(1 hour)
            State: !Ref Triggers

  CloseLogs:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: !Ref LogRetentionDays}

  ExportsTable:
    Type: AWS::DynamoDB::Table
    Properties:
      BillingMode: PAY_PER_REQUEST
      TimeToLiveSpecification: {AttributeName: expires_at, Enabled: true}
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}

  ExportsBucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      LifecycleConfiguration:
        Rules:
          - Status: Enabled
            ExpirationInDays: 2
            AbortIncompleteMultipartUpload: {DaysAfterInitiation: 2}

  ExportsBucketPolicy:
    Type: AWS::S3::BucketPolicy
    Condition: OnAws # the sandbox speaks plain HTTP
    Properties:
      Bucket: !Ref ExportsBucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt ExportsBucket.Arn, !Sub "${ExportsBucket.Arn}/*"]
            Condition: {Bool: {"aws:SecureTransport": "false"}}

  ExportsQueue:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 960 # just over the function's timeout: a long export goes on at redelivery
      RedrivePolicy: {deadLetterTargetArn: !GetAtt ExportsDeadLetters.Arn, maxReceiveCount: 20}

  ExportsDeadLetters:
    Type: AWS::SQS::Queue
    Properties: {MessageRetentionPeriod: 1209600}

  ExportPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Lets a function ask for an export and hand out its link
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:PutItem]
            Resource: !GetAtt ExportsTable.Arn
          - Effect: Allow
            Action: sqs:SendMessage*
            Resource: !GetAtt ExportsQueue.Arn
          - Effect: Allow
            Action: s3:GetObject
            Resource: !Sub ${ExportsBucket.Arn}/*

  ExportFunction:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-export
      CodeUri: functions/export/
      Timeout: 900
      MemorySize: 1769
      LoggingConfig: {LogGroup: !Ref ExportLogs}
      Environment:
        Variables:
          EXPORTS_TABLE: !Ref ExportsTable
          EXPORTS_QUEUE: !Ref ExportsQueue
          EXPORTS_BUCKET: !Ref ExportsBucket
      Policies:
        - !Ref DenyProxyLogsPolicy
        - !Ref LedgerReadPolicy
        - Statement:
            - Effect: Allow
              Action: dynamodb:UpdateItem
              Resource: !GetAtt ExportsTable.Arn
            - Effect: Allow
              Action:
                - sqs:ReceiveMessage
                - sqs:DeleteMessage
                - sqs:ChangeMessageVisibility
                - sqs:GetQueueAttributes
              Resource: !GetAtt ExportsQueue.Arn
            - Effect: Allow
              Action: [s3:GetObject, s3:PutObject]
              Resource: !Sub ${ExportsBucket.Arn}/*

  ExportMapping:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      FunctionName: !Ref ExportFunction
      EventSourceArn: !GetAtt ExportsQueue.Arn
      BatchSize: 1
      ScalingConfig: {MaximumConcurrency: 2}
      FunctionResponseTypes: [ReportBatchItemFailures]
      Enabled: !If [TriggersOn, true, false]

  ExportLogs:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: !Ref LogRetentionDays}

  # ================================= Feed =================================

  FeedTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
        - {AttributeName: phase_pk, AttributeType: S}
        - {AttributeName: phase_sk, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      GlobalSecondaryIndexes:
        - IndexName: phase
          KeySchema:
            - {AttributeName: phase_pk, KeyType: HASH}
            - {AttributeName: phase_sk, KeyType: RANGE}
          Projection: {ProjectionType: KEYS_ONLY}

  # Prompts and answers. It has no point-in-time recovery, which would outlast their retention.
  FeedTextsTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      TimeToLiveSpecification: {AttributeName: until, Enabled: true}
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}

  FeedTextsBucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      LifecycleConfiguration:
        Rules:
          - {Status: Enabled, ExpirationInDays: !Ref FeedRetentionDays}

  FeedTextsBucketPolicy:
    Type: AWS::S3::BucketPolicy
    Condition: OnAws # the sandbox speaks plain HTTP
    Properties:
      Bucket: !Ref FeedTextsBucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt FeedTextsBucket.Arn, !Sub "${FeedTextsBucket.Arn}/*"]
            Condition: {Bool: {"aws:SecureTransport": "false"}}

  # One lane for each AI platform, so that a stalled one holds up no other. A message stays hidden
  # for six of the executor's timeouts, as AWS advises; the sweeper recovers tasks much sooner.
  OpenAiLane:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-lane-openai
      VisibilityTimeout: 5400
      RedrivePolicy: {deadLetterTargetArn: !GetAtt LaneDeadLetters.Arn, maxReceiveCount: 10}

  AnthropicLane:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-lane-anthropic
      VisibilityTimeout: 5400
      RedrivePolicy: {deadLetterTargetArn: !GetAtt LaneDeadLetters.Arn, maxReceiveCount: 10}

  GeminiLane:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-lane-gemini
      VisibilityTimeout: 5400
      RedrivePolicy: {deadLetterTargetArn: !GetAtt LaneDeadLetters.Arn, maxReceiveCount: 10}

  PerplexityLane:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-lane-perplexity
      VisibilityTimeout: 5400
      RedrivePolicy: {deadLetterTargetArn: !GetAtt LaneDeadLetters.Arn, maxReceiveCount: 10}

  XaiLane:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-lane-xai
      VisibilityTimeout: 5400
      RedrivePolicy: {deadLetterTargetArn: !GetAtt LaneDeadLetters.Arn, maxReceiveCount: 10}

  DeepSeekLane:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-lane-deepseek
      VisibilityTimeout: 5400
      RedrivePolicy: {deadLetterTargetArn: !GetAtt LaneDeadLetters.Arn, maxReceiveCount: 10}

  BedrockLane:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-lane-bedrock
      VisibilityTimeout: 5400
      RedrivePolicy: {deadLetterTargetArn: !GetAtt LaneDeadLetters.Arn, maxReceiveCount: 10}

  CompatibleLane:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-lane-openai_compatible
      VisibilityTimeout: 5400
      RedrivePolicy: {deadLetterTargetArn: !GetAtt LaneDeadLetters.Arn, maxReceiveCount: 10}

  LaneDeadLetters:
    Type: AWS::SQS::Queue
    Properties: {MessageRetentionPeriod: 1209600}

  CourierQueue:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 720
      RedrivePolicy: {deadLetterTargetArn: !GetAtt CourierDeadLetters.Arn, maxReceiveCount: 10}

  CourierDeadLetters:
    Type: AWS::SQS::Queue
    Properties: {MessageRetentionPeriod: 1209600}

  FeedPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Lets a feed function read partners, move tasks and call the courier
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action:
              - dynamodb:GetItem
              - dynamodb:BatchGetItem
              - dynamodb:Query
              - dynamodb:PutItem
              - dynamodb:UpdateItem
            Resource:
              - !GetAtt FeedTable.Arn
              - !Sub ${FeedTable.Arn}/index/phase
          - Effect: Allow
            Action: ssm:GetParameter
            Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/sekisho/${AWS::StackName}/feed/partners/*
          - Effect: Allow
            # On AWS one action covers a call and its batch form. The sandbox tells them apart.
            Action: sqs:SendMessage*
            Resource: !GetAtt CourierQueue.Arn

  FeedTextsReadPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Lets a function read prompts and answers
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:BatchGetItem]
            Resource: !GetAtt FeedTextsTable.Arn
          - Effect: Allow
            Action: [s3:GetObject, s3:ListBucket]
            Resource:
              - !GetAtt FeedTextsBucket.Arn
              - !Sub ${FeedTextsBucket.Arn}/*

  FeedTextsWritePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Lets a function store prompts and answers
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: dynamodb:PutItem
            Resource: !GetAtt FeedTextsTable.Arn
          - Effect: Allow
            Action: s3:PutObject
            Resource: !Sub ${FeedTextsBucket.Arn}/*

  PollerFunction:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-poller
      CodeUri: functions/poller/
      # The next minute's run is the retry. By default, missed runs would queue up for six hours.
      EventInvokeConfig: {MaximumEventAgeInSeconds: 60, MaximumRetryAttempts: 0}
      MemorySize: 256
      Timeout: 150
      LoggingConfig: {LogGroup: !Ref PollerLogs}
      Environment:
        Variables:
          FEED_TABLE: !Ref FeedTable
          FEED_TEXTS_TABLE: !Ref FeedTextsTable
          FEED_TEXTS_BUCKET: !Ref FeedTextsBucket
          COURIER_QUEUE: !Ref CourierQueue
          FEED_RETENTION_DAYS: !Ref FeedRetentionDays
          LANE_OPENAI: !Ref OpenAiLane
          LANE_ANTHROPIC: !Ref AnthropicLane
          LANE_GEMINI: !Ref GeminiLane
          LANE_PERPLEXITY: !Ref PerplexityLane
          LANE_XAI: !Ref XaiLane
          LANE_DEEPSEEK: !Ref DeepSeekLane
          LANE_BEDROCK: !Ref BedrockLane
          LANE_OPENAI_COMPATIBLE: !Ref CompatibleLane
      Policies:
        - !Ref DenyProxyLogsPolicy
        - !Ref HeartbeatPolicy
        - !Ref FeedPolicy
        - !Ref FeedTextsWritePolicy
        - Statement:
            - Effect: Allow
              Action: sqs:SendMessage*
              Resource: !Sub arn:${AWS::Partition}:sqs:${AWS::Region}:${AWS::AccountId}:${AWS::StackName}-lane-*
      Events:
        Schedule:
          Type: ScheduleV2
          Properties:
            Name: !Sub ${AWS::StackName}-poller
            ScheduleExpression: rate(1 minute)
            State: !Ref Triggers

  PollerLogs:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: !Ref LogRetentionDays}

  ExecutorFunction:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-executor
      CodeUri: functions/executor/
      MemorySize: 256
      Timeout: 900
      ReservedConcurrentExecutions: !If
        - ReserveExecutors
        - !FindInMap [Executors, !Ref FeedExecutorsPerPlatform, AllLanes]
        - !Ref AWS::NoValue
      LoggingConfig: {LogGroup: !Ref ExecutorLogs}
      Environment:
        Variables:
          FEED_TABLE: !Ref FeedTable
          FEED_TEXTS_TABLE: !Ref FeedTextsTable
          FEED_TEXTS_BUCKET: !Ref FeedTextsBucket
          COURIER_QUEUE: !Ref CourierQueue
          FEED_TASKS_PER_EXECUTOR: !Ref FeedTasksPerExecutor
          FEED_REQUESTS_PER_MINUTE: !Ref FeedRequestsPerMinute
          GEMINI_GROUNDING: !Ref GeminiGrounding
          CARD_FUNCTION: !Ref CardFunction
          LANE_OPENAI: !Ref OpenAiLane
          LANE_ANTHROPIC: !Ref AnthropicLane
          LANE_GEMINI: !Ref GeminiLane
          LANE_PERPLEXITY: !Ref PerplexityLane
          LANE_XAI: !Ref XaiLane
          LANE_DEEPSEEK: !Ref DeepSeekLane
          LANE_BEDROCK: !Ref BedrockLane
          LANE_OPENAI_COMPATIBLE: !Ref CompatibleLane
      Policies:
        - !Ref DenyProxyLogsPolicy
        - !Ref FeedPolicy
        - !Ref FeedTextsReadPolicy
        - !Ref FeedTextsWritePolicy
        - Statement:
            - Effect: Allow
              Action: ssm:GetParameter
              Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/sekisho/${AWS::StackName}/feed/keys/*
            - Effect: Allow
              Action:
                - sqs:ReceiveMessage
                - sqs:DeleteMessage*
                - sqs:ChangeMessageVisibility
                - sqs:GetQueueAttributes
              Resource: !Sub arn:${AWS::Partition}:sqs:${AWS::Region}:${AWS::AccountId}:${AWS::StackName}-lane-*
            - Effect: Allow
              Action: lambda:InvokeFunction
              Resource: !GetAtt CardFunction.Arn
            # An inference profile routes to its model in any region.
            - Effect: Allow
              Action: bedrock:InvokeModel
              Resource:
                - !Sub arn:${AWS::Partition}:bedrock:*::foundation-model/*
                - !Sub arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:*inference-profile/*
            - Effect: Allow
              Action: bedrock:InvokeTool
              Resource: !Sub arn:${AWS::Partition}:bedrock::${AWS::AccountId}:system-tool/amazon.nova_grounding

  # Mappings are written out, because SAM's SQS event lets a role read every queue in the account.
  OpenAiLaneMapping:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      FunctionName: !Ref ExecutorFunction
      EventSourceArn: !GetAtt OpenAiLane.Arn
      BatchSize: 10
      ScalingConfig:
        MaximumConcurrency: !FindInMap [Executors, !Ref FeedExecutorsPerPlatform, EachLane]
      FunctionResponseTypes: [ReportBatchItemFailures]
      Enabled: !If [TriggersOn, true, false]

  AnthropicLaneMapping:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      FunctionName: !Ref ExecutorFunction
      EventSourceArn: !GetAtt AnthropicLane.Arn
      BatchSize: 10
      ScalingConfig:
        MaximumConcurrency: !FindInMap [Executors, !Ref FeedExecutorsPerPlatform, EachLane]
      FunctionResponseTypes: [ReportBatchItemFailures]
      Enabled: !If [TriggersOn, true, false]

  GeminiLaneMapping:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      FunctionName: !Ref ExecutorFunction
      EventSourceArn: !GetAtt GeminiLane.Arn
      BatchSize: 10
      ScalingConfig:
        MaximumConcurrency: !FindInMap [Executors, !Ref FeedExecutorsPerPlatform, EachLane]
      FunctionResponseTypes: [ReportBatchItemFailures]
      Enabled: !If [TriggersOn, true, false]

  PerplexityLaneMapping:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      FunctionName: !Ref ExecutorFunction
      EventSourceArn: !GetAtt PerplexityLane.Arn
      BatchSize: 10
      ScalingConfig:
        MaximumConcurrency: !FindInMap [Executors, !Ref FeedExecutorsPerPlatform, EachLane]
      FunctionResponseTypes: [ReportBatchItemFailures]
      Enabled: !If [TriggersOn, true, false]

  XaiLaneMapping:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      FunctionName: !Ref ExecutorFunction
      EventSourceArn: !GetAtt XaiLane.Arn
      BatchSize: 10
      ScalingConfig:
        MaximumConcurrency: !FindInMap [Executors, !Ref FeedExecutorsPerPlatform, EachLane]
      FunctionResponseTypes: [ReportBatchItemFailures]
      Enabled: !If [TriggersOn, true, false]

  DeepSeekLaneMapping:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      FunctionName: !Ref ExecutorFunction
      EventSourceArn: !GetAtt DeepSeekLane.Arn
      BatchSize: 10
      ScalingConfig:
        MaximumConcurrency: !FindInMap [Executors, !Ref FeedExecutorsPerPlatform, EachLane]
      FunctionResponseTypes: [ReportBatchItemFailures]
      Enabled: !If [TriggersOn, true, false]

  BedrockLaneMapping:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      FunctionName: !Ref ExecutorFunction
      EventSourceArn: !GetAtt BedrockLane.Arn
      BatchSize: 10
      ScalingConfig:
        MaximumConcurrency: !FindInMap [Executors, !Ref FeedExecutorsPerPlatform, EachLane]
      FunctionResponseTypes: [ReportBatchItemFailures]
      Enabled: !If [TriggersOn, true, false]

  CompatibleLaneMapping:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      FunctionName: !Ref ExecutorFunction
      EventSourceArn: !GetAtt CompatibleLane.Arn
      BatchSize: 10
      ScalingConfig:
        MaximumConcurrency: !FindInMap [Executors, !Ref FeedExecutorsPerPlatform, EachLane]
      FunctionResponseTypes: [ReportBatchItemFailures]
      Enabled: !If [TriggersOn, true, false]

  ExecutorLogs:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: !Ref LogRetentionDays}

  CourierFunction:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-courier
      CodeUri: functions/courier/
      Timeout: 120
      # A courier with results left calls its successor, for as long as a partner stays busy.
      RecursiveLoop: Allow
      LoggingConfig: {LogGroup: !Ref CourierLogs}
      Environment:
        Variables:
          FEED_TABLE: !Ref FeedTable
          FEED_TEXTS_TABLE: !Ref FeedTextsTable
          FEED_TEXTS_BUCKET: !Ref FeedTextsBucket
          COURIER_QUEUE: !Ref CourierQueue
          CARDS_BUCKET: !Ref CardsBucket
      Policies:
        - !Ref DenyProxyLogsPolicy
        - !Ref FeedPolicy
        - !Ref FeedTextsReadPolicy
        - !Ref LedgerPostPolicy
        - Statement:
            # A signed link acts with the rights of whoever signed it.
            - Effect: Allow
              Action: s3:GetObject
              Resource: !Sub ${CardsBucket.Arn}/*
            - Effect: Allow
              Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
              Resource: !GetAtt CourierQueue.Arn

  CourierMapping:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      FunctionName: !Ref CourierFunction
      EventSourceArn: !GetAtt CourierQueue.Arn
      BatchSize: 10
      ScalingConfig: {MaximumConcurrency: 20}
      FunctionResponseTypes: [ReportBatchItemFailures]
      Enabled: !If [TriggersOn, true, false]

  CourierLogs:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: !Ref LogRetentionDays}

  SweeperFunction:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-sweeper
      CodeUri: functions/sweeper/
      # The next minute's run is the retry. By default, missed runs would queue up for six hours.
      EventInvokeConfig: {MaximumEventAgeInSeconds: 60, MaximumRetryAttempts: 0}
      MemorySize: 256
      Timeout: 120
      LoggingConfig: {LogGroup: !Ref SweeperLogs}
      Environment:
        Variables:
          FEED_TABLE: !Ref FeedTable
          # `sekisho audit` finds the texts through these two.
          FEED_TEXTS_TABLE: !Ref FeedTextsTable
          FEED_TEXTS_BUCKET: !Ref FeedTextsBucket
          COURIER_QUEUE: !Ref CourierQueue
          LANE_OPENAI: !Ref OpenAiLane
          LANE_ANTHROPIC: !Ref AnthropicLane
          LANE_GEMINI: !Ref GeminiLane
          LANE_PERPLEXITY: !Ref PerplexityLane
          LANE_XAI: !Ref XaiLane
          LANE_DEEPSEEK: !Ref DeepSeekLane
          LANE_BEDROCK: !Ref BedrockLane
          LANE_OPENAI_COMPATIBLE: !Ref CompatibleLane
      Policies:
        - !Ref DenyProxyLogsPolicy
        - !Ref HeartbeatPolicy
        - !Ref FeedPolicy
        - !Ref LedgerPostPolicy
        - Statement:
            - Effect: Allow
              Action: [sqs:SendMessage*, sqs:GetQueueAttributes]
              Resource: !Sub arn:${AWS::Partition}:sqs:${AWS::Region}:${AWS::AccountId}:${AWS::StackName}-lane-*
      Events:
        Schedule:
          Type: ScheduleV2
          Properties:
            Name: !Sub ${AWS::StackName}-sweeper
            ScheduleExpression: rate(1 minute)
            State: !Ref Triggers

  SweeperLogs:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: !Ref LogRetentionDays}

  # ============================= Answer cards =============================

  CardsBucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      LifecycleConfiguration:
        Rules:
          - Status: Enabled
            ExpirationInDays: 7 # no signed link lasts longer

  CardsBucketPolicy:
    Type: AWS::S3::BucketPolicy
    Condition: OnAws # the sandbox speaks plain HTTP
    Properties:
      Bucket: !Ref CardsBucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt CardsBucket.Arn, !Sub "${CardsBucket.Arn}/*"]
            Condition: {Bool: {"aws:SecureTransport": "false"}}

  CardFunction:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-card
      CodeUri: functions/card/
      Timeout: 15
      MemorySize: 1769
      LoggingConfig: {LogGroup: !Ref CardLogs}
      Environment:
        Variables:
          CARDS_BUCKET: !Ref CardsBucket
      Policies:
        - !Ref DenyProxyLogsPolicy
        - Statement:
            - Effect: Allow
              Action: [s3:GetObject, s3:PutObject]
              Resource: !Sub ${CardsBucket.Arn}/*

  CardLogs:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: !Ref LogRetentionDays}

  # ============================ Crawl: accounts ============================

  CrawlTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
        - {AttributeName: list_pk, AttributeType: S}
        - {AttributeName: list_sk, AttributeType: S}
        - {AttributeName: due_pk, AttributeType: S}
        - {AttributeName: due_sk, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      GlobalSecondaryIndexes:
        - IndexName: list
          KeySchema:
            - {AttributeName: list_pk, KeyType: HASH}
            - {AttributeName: list_sk, KeyType: RANGE}
          Projection: {ProjectionType: ALL}
        - IndexName: due
          KeySchema:
            - {AttributeName: due_pk, KeyType: HASH}
            - {AttributeName: due_sk, KeyType: RANGE}
          Projection: {ProjectionType: KEYS_ONLY}

  ApiFunction:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-api
      CodeUri: functions/api/
      MemorySize: 1024
      Timeout: 29
      LoggingConfig: {LogGroup: !Ref ApiLogs}
      Environment:
        Variables:
          CRAWL_TABLE: !Ref CrawlTable
          COUNTERS_TABLE: !Ref CountersTable
          NOTICES_TABLE: !Ref NoticesTable
          NOTICES_QUEUE: !Ref NoticesQueue
          EXPORTS_TABLE: !Ref ExportsTable
          EXPORTS_QUEUE: !Ref ExportsQueue
          EXPORTS_BUCKET: !Ref ExportsBucket
          OPERATOR_TOKEN_SECRET: !Ref OperatorToken
          WEBHOOK_KEY_SECRET: !Ref WebhookKey
          API_URL: !If [HasPublicApiUrl, !Ref PublicApiUrl, !GetAtt HttpApi.ApiEndpoint]
          PATH_ENTRANCE_URL:
            !If [HasPublicEdgeUrl, !Ref PublicEdgeUrl, !Sub "https://${PathDistribution.DomainName}"]
          CONNECTION_GROUP_ID: !If [OnAws, !GetAtt SitesConnectionGroup.Id, ""]
          GATEWAY_CNAME:
            !If [OnAws, !GetAtt SitesConnectionGroup.RoutingEndpoint, !GetAtt PathDistribution.DomainName]
          CRAWL_PRICE_JPY: !Ref CrawlPriceJpy
          CRAWL_MULTIPLIERS: !Ref CrawlMultipliers
          PUBLISHER_SHARE_PERCENT: !Ref PublisherSharePercent
      Policies:
        - !Ref DenyProxyLogsPolicy
        - !Ref LedgerReadPolicy
        - !Ref LedgerPostPolicy
        - !Ref ExportPolicy
        - Statement:
            - Effect: Allow
              Action:
                - dynamodb:GetItem
                - dynamodb:BatchGetItem
                - dynamodb:Query
                - dynamodb:PutItem
                - dynamodb:UpdateItem
                - dynamodb:DeleteItem
              Resource:
                - !GetAtt CrawlTable.Arn
                - !Sub ${CrawlTable.Arn}/index/list
                - !GetAtt NoticesTable.Arn
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:UpdateItem]
              Resource: !GetAtt CountersTable.Arn
            - Effect: Allow
              Action: sqs:SendMessage*
              Resource: !GetAtt NoticesQueue.Arn
            - Effect: Allow
              Action: secretsmanager:GetSecretValue
              Resource: [!GetAtt OperatorToken.Id, !GetAtt WebhookKey.Id]

  ApiLogs:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: !Ref LogRetentionDays}

  ApiIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref HttpApi
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt ApiFunction.Arn
      PayloadFormatVersion: "2.0"

  ApiRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref HttpApi
      RouteKey: $default
      Target: !Sub integrations/${ApiIntegration}

  ApiPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref ApiFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${HttpApi}/*

  AccountsJobPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Lets a job find the sites or keys that are due, and save them
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:PutItem, dynamodb:DeleteItem]
            Resource: [!GetAtt CrawlTable.Arn, !Sub "${CrawlTable.Arn}/index/due"]

  DomainsFunction:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-domains
      CodeUri: functions/domains/
      # The next minute's run is the retry. By default, missed runs would queue up for six hours.
      EventInvokeConfig: {MaximumEventAgeInSeconds: 60, MaximumRetryAttempts: 0}
      Timeout: 85
      LoggingConfig: {LogGroup: !Ref DomainsLogs}
      Environment:
        Variables:
          CRAWL_TABLE: !Ref CrawlTable
          DISTRIBUTION_ID: !Ref SitesDistribution
          CONNECTION_GROUP_ID: !If [OnAws, !GetAtt SitesConnectionGroup.Id, ""]
          GATEWAY_CNAME: !If [OnAws, !GetAtt SitesConnectionGroup.RoutingEndpoint, ""]
      Policies:
        - !Ref DenyProxyLogsPolicy
        - !Ref HeartbeatPolicy
        - !Ref AccountsJobPolicy
        - Statement:
            - Effect: Allow # the name on a new site's statements
              Action: dynamodb:UpdateItem
              Resource: !GetAtt BooksTable.Arn
              Condition:
                ForAllValues:StringLike: {"dynamodb:LeadingKeys": ["party#*"]}
            - Effect: Allow # a tenant has no ARN before it exists, and we find ours by name
              Action:
                - cloudfront:CreateDistributionTenant
                - cloudfront:GetDistributionTenant
                - cloudfront:UpdateDistributionTenant
                - cloudfront:DeleteDistributionTenant
                - cloudfront:GetManagedCertificateDetails
              Resource: "*"
            - Effect: Allow # CloudFront asks for the certificate in its caller's name
              Action: [acm:RequestCertificate, acm:DescribeCertificate]
              Resource: "*"
      Events:
        Schedule:
          Type: ScheduleV2
          Properties:
            Name: !Sub ${AWS::StackName}-domains
            ScheduleExpression: rate(1 minute)
            State: !Ref Triggers

  DomainsLogs:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: !Ref LogRetentionDays}

  DirectoriesFunction:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-directories
      CodeUri: functions/directories/
      Timeout: 240
      LoggingConfig: {LogGroup: !Ref DirectoriesLogs}
      EventInvokeConfig: {MaximumRetryAttempts: 0}
      Environment:
        Variables:
          CRAWL_TABLE: !Ref CrawlTable
      Policies:
        - !Ref DenyProxyLogsPolicy
        - !Ref HeartbeatPolicy
        - !Ref AccountsJobPolicy
      Events:
        Schedule:
          Type: ScheduleV2
          Properties:
            Name: !Sub ${AWS::StackName}-directories
            ScheduleExpression: rate(5 minutes)
            State: !Ref Triggers

  DirectoriesLogs:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: !Ref LogRetentionDays}

  # ============================ Crawl: webhooks ============================

  # Webhook endpoints, outboxes and delivery logs.
  NoticesTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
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

  # Every publisher's webhook secret is derived from this. Changing it changes them all.
  WebhookKey:
    Type: AWS::SecretsManager::Secret
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      GenerateSecretString: {PasswordLength: 64}

  # Billed crawls, from the meter to the webhooks function. Each site is a tenant of a fair queue.
  NoticesQueue:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 360
      MessageRetentionPeriod: 1209600
      RedrivePolicy: {deadLetterTargetArn: !GetAtt NoticesDeadLetters.Arn, maxReceiveCount: 20}

  NoticesDeadLetters:
    Type: AWS::SQS::Queue
    Properties: {MessageRetentionPeriod: 1209600}

  WebhooksFunction:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-webhooks
      CodeUri: functions/webhooks/
      Timeout: 60
      RecursiveLoop: Allow # it wakes itself for retries, which Lambda would stop after 16 hops
      LoggingConfig: {LogGroup: !Ref WebhooksLogs}
      Environment:
        Variables:
          NOTICES_TABLE: !Ref NoticesTable
          NOTICES_QUEUE: !Ref NoticesQueue
          WEBHOOK_KEY_SECRET: !Ref WebhookKey
      Policies:
        - !Ref DenyProxyLogsPolicy
        - Statement:
            - Effect: Allow
              Action:
                - dynamodb:GetItem
                - dynamodb:BatchGetItem
                - dynamodb:Query
                - dynamodb:PutItem
                - dynamodb:UpdateItem
                - dynamodb:DeleteItem
              Resource: !GetAtt NoticesTable.Arn
            - Effect: Allow
              Action:
                - sqs:SendMessage*
                - sqs:ReceiveMessage
                - sqs:DeleteMessage
                - sqs:GetQueueAttributes
              Resource: !GetAtt NoticesQueue.Arn
            - Effect: Allow
              Action: secretsmanager:GetSecretValue
              Resource: !GetAtt WebhookKey.Id

  WebhooksMapping:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      FunctionName: !Ref WebhooksFunction
      EventSourceArn: !GetAtt NoticesQueue.Arn
      BatchSize: 10
      ScalingConfig: {MaximumConcurrency: 20}
      FunctionResponseTypes: [ReportBatchItemFailures]
      Enabled: !If [TriggersOn, true, false]

  WebhooksLogs:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: !Ref LogRetentionDays}

  # ============================= Crawl: the edge =============================

  # Proves to the proxy that a call came through CloudFront.
  EdgeSecret:
    Type: AWS::SecretsManager::Secret
    Properties:
      GenerateSecretString:
        PasswordLength: 48
        ExcludePunctuation: true
        ExcludeCharacters: "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~" # the same, for the sandbox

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
          # glibc would hand each large page's buffers back to the kernel, and fault them in again.
          MALLOC_MMAP_THRESHOLD_: "33554432"
          MALLOC_TRIM_THRESHOLD_: "67108864"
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
    Properties: {RetentionInDays: !Ref LogRetentionDays}

  # Rate windows, free tiers and caps, request ids, nonces, and counts of unpaid crawls.
  CountersTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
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
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      LifecycleConfiguration:
        Rules:
          - {Status: Enabled, ExpirationInDays: 1}

  BodiesBucketPolicy:
    Type: AWS::S3::BucketPolicy
    Condition: OnAws # the sandbox speaks plain HTTP
    Properties:
      Bucket: !Ref BodiesBucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt BodiesBucket.Arn, !Sub "${BodiesBucket.Arn}/*"]
            Condition: {Bool: {"aws:SecureTransport": "false"}}

  # ============================= Crawl: metering =============================

  BillingQueue:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 365
      MessageRetentionPeriod: 1209600
      RedrivePolicy: {deadLetterTargetArn: !GetAtt BillingDeadLetters.Arn, maxReceiveCount: 10}

  BillingDeadLetters:
    Type: AWS::SQS::Queue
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
        - !Ref DenyProxyLogsPolicy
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
              Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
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
        - !Ref DenyProxyLogsPolicy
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
    Properties: {RetentionInDays: !Ref LogRetentionDays}

  # =============================== Insights ===============================

  GrantsTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}

  # PutItem would not do: it can overwrite an entry and return the old one, and IAM cannot insist on
  # a condition. So the holder may only ask a function, which only adds.
  GrantWriterPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Lets its holder add grants, but not read, change or delete them
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: lambda:InvokeFunction
            Resource: !GetAtt GrantFunction.Arn

  GrantFunction:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-grant
      CodeUri: functions/grant/
      Timeout: 30
      LoggingConfig: {LogGroup: !Ref GrantLogs}
      Environment:
        Variables:
          GRANTS_TABLE: !Ref GrantsTable
      Policies:
        - !Ref DenyProxyLogsPolicy
        - Statement:
            - Effect: Allow
              Action: [dynamodb:PutItem, dynamodb:UpdateItem]
              Resource: !GetAtt GrantsTable.Arn

  GrantLogs:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: !Ref LogRetentionDays}

  StoriesTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}

  StoriesBucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      VersioningConfiguration: {Status: Enabled}
      LifecycleConfiguration:
        Rules:
          - {Status: Enabled, NoncurrentVersionExpiration: {NoncurrentDays: 35}}
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true

  StoriesBucketPolicy:
    Type: AWS::S3::BucketPolicy
    Condition: OnAws # the sandbox speaks plain HTTP
    Properties:
      Bucket: !Ref StoriesBucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt StoriesBucket.Arn, !Sub "${StoriesBucket.Arn}/*"]
            Condition: {Bool: {"aws:SecureTransport": "false"}}

  StoriesFunction:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-stories
      CodeUri: functions/stories/
      Timeout: 900
      MemorySize: 1024
      EphemeralStorage: {Size: 5120} # 48 videos of 100 MB, on their way to S3
      LoggingConfig: {LogGroup: !Ref StoriesLogs}
      Environment:
        Variables:
          GRANTS_TABLE: !Ref GrantsTable
          STORIES_TABLE: !Ref StoriesTable
          STORIES_BUCKET: !Ref StoriesBucket
      Policies:
        - !Ref DenyProxyLogsPolicy
        - !Ref HeartbeatPolicy
        - Statement:
            - Effect: Allow
              Action: dynamodb:Query
              Resource: !GetAtt GrantsTable.Arn
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:PutItem, dynamodb:UpdateItem]
              Resource: !GetAtt StoriesTable.Arn
            - Effect: Allow
              Action: s3:PutObject
              Resource: !Sub ${StoriesBucket.Arn}/*
            - Effect: Allow
              Action: ssm:GetParameter
              Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/sekisho/${AWS::StackName}/insights/meta
      Events:
        Schedule:
          Type: ScheduleV2
          Properties:
            Name: !Sub ${AWS::StackName}-stories
            ScheduleExpression: !Ref StorySchedule
            State: !Ref Triggers

  StoriesLogs:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: !Ref LogRetentionDays}

  McpFunction:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub ${AWS::StackName}-mcp
      CodeUri: functions/mcp/
      Timeout: 29
      MemorySize: 1024
      LoggingConfig: {LogGroup: !Ref McpLogs}
      Environment:
        Variables:
          GRANTS_TABLE: !Ref GrantsTable
          STORIES_TABLE: !Ref StoriesTable
          STORIES_BUCKET: !Ref StoriesBucket
      Policies:
        - !Ref DenyProxyLogsPolicy
        - Statement:
            - Effect: Allow
              Action: [dynamodb:BatchGetItem, dynamodb:Query]
              Resource: !GetAtt GrantsTable.Arn
            - Effect: Allow
              Action: dynamodb:Query
              Resource: !GetAtt StoriesTable.Arn
            - Effect: Allow
              Action: s3:GetObject
              Resource: !Sub ${StoriesBucket.Arn}/*
            - Effect: Allow
              Action: ssm:GetParameter
              Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/sekisho/${AWS::StackName}/insights/*

  McpLogs:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: !Ref LogRetentionDays}

  McpIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref HttpApi
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt McpFunction.Arn
      PayloadFormatVersion: "2.0"

  # The path holds the tenant's secret: keep it out of any access log on this API.
  McpRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref HttpApi
      RouteKey: ANY /t/{proxy+}
      Target: !Sub integrations/${McpIntegration}

  McpBearerRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref HttpApi
      RouteKey: ANY /mcp
      Target: !Sub integrations/${McpIntegration}

  McpPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref McpFunction
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${HttpApi}/*

  # ============================== Operations ==============================
  # docs/runbook.md has an entry for each alarm.

  AlarmTopic:
    Type: AWS::SNS::Topic

  AlarmSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasAlarmEmail
    Properties: {TopicArn: !Ref AlarmTopic, Protocol: email, Endpoint: !Ref AlarmEmail}

  # ---- Money ----

  TasksInDoubtAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-TasksInDoubt
      AlarmDescription: A result may or may not have reached its partner, so it is not billed.
      Namespace: Sekisho
      MetricName: TasksInDoubt
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  DeliveredUnbilledAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-DeliveredUnbilled
      AlarmDescription: Delivered answers have not reached the ledger for ten minutes.
      Namespace: Sekisho
      MetricName: DeliveredUnbilled
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Minimum
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  LedgerConflictsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-LedgerConflicts
      AlarmDescription: An entry was posted again with other content. The first one stands.
      Namespace: Sekisho
      MetricName: LedgerConflicts
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  ReconcileBehindAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-ReconcileBehind
      AlarmDescription: The reconcile job cannot keep up with the proxy's log.
      Namespace: Sekisho
      MetricName: ReconcileBehind
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 900
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  # ---- Feed ----

  PullErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-PullErrors
      AlarmDescription: Pulling from a partner's gateway has failed for fifteen minutes.
      Namespace: Sekisho
      MetricName: PullErrors
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 3
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  SubmitsPausedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-SubmitsPaused
      AlarmDescription: A partner's gateway keeps failing or asks us to wait, so its results are held back.
      Namespace: Sekisho
      MetricName: SubmitsPaused
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 1200 # longer than the longest pause, so that one outage is one mail
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  TasksUndeliveredAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-TasksUndelivered
      AlarmDescription: A result was rejected, or its deadline passed.
      Namespace: Sekisho
      MetricName: TasksUndelivered
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  UnusableTasksAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-UnusableTasks
      AlarmDescription: A gateway offers tasks that have no usable id.
      Namespace: Sekisho
      MetricName: UnusableTasks
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  ProviderAccountProblemsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-ProviderAccountProblems
      AlarmDescription: An AI platform refuses a key, model or address, or its credit is used up.
      Namespace: Sekisho
      MetricName: ProviderAccountProblems
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  FeedErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-FeedErrors
      AlarmDescription: A feed function keeps meeting errors.
      Namespace: Sekisho
      MetricName: FeedErrors
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  # ---- Crawl and the API ----

  ProxyErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-ProxyErrors
      AlarmDescription: The proxy answered 500.
      Namespace: Sekisho
      MetricName: ProxyErrors
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  ProxyStoreErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-ProxyStoreErrors
      AlarmDescription: The proxy cannot reach its tables or its queue. Crawls go uncharged.
      Namespace: Sekisho
      MetricName: ProxyStoreErrors
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  ProxyGatewayErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-ProxyGatewayErrors
      AlarmDescription: A quarter of crawlers' requests end in 5xx, for whatever reason.
      Namespace: AWS/ApiGateway
      MetricName: 5xx
      Dimensions: [{Name: ApiId, Value: !Ref ProxyApi}]
      Statistic: Average
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 0.25
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  ApiFailuresAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-ApiFailures
      AlarmDescription: The API, the dashboard or the MCP server answered 5xx.
      Namespace: AWS/ApiGateway # which also sees a function that is throttled or cannot start
      MetricName: 5xx
      Dimensions: [{Name: ApiId, Value: !Ref HttpApi}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  TenantsRefusedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-TenantsRefused
      AlarmDescription: CloudFront refuses to set up a publisher's domain.
      Namespace: Sekisho
      MetricName: TenantsRefused
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 1200 # longer than the wait between tries
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  # ---- Insights ----

  StoryFailuresAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-StoryFailures
      AlarmDescription: An account's stories could not be saved.
      Namespace: Sekisho
      MetricName: StoryFailures
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  NoStoryRunAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-NoStoryRun
      AlarmDescription: No story run has succeeded for three hours.
      Namespace: Sekisho
      MetricName: StoryRunSucceeded
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 3600
      EvaluationPeriods: 3
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      WarmUpConfiguration: {WarmUpPeriodDurationInMinutes: 180}
      AlarmActions: [!Ref AlarmTopic]

  MetaTokenExpiringAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-MetaTokenExpiring
      AlarmDescription: The Meta token expires within ten days.
      Namespace: Sekisho
      MetricName: MetaTokenDaysLeft
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Minimum
      Period: 7200
      EvaluationPeriods: 1
      ComparisonOperator: LessThanOrEqualToThreshold
      Threshold: 10
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  McpFaultsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-McpFaults
      AlarmDescription: The MCP server cannot read its grants, or a tool has failed.
      Namespace: Sekisho
      MetricName: McpFaults
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  # ---- Queues and their workers ----

  LaneDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-LaneDeadLetters
      AlarmDescription: Messages have failed too often and are set aside.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt LaneDeadLetters.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  CourierDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-CourierDeadLetters
      AlarmDescription: Messages have failed too often and are set aside.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt CourierDeadLetters.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  BillingDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-BillingDeadLetters
      AlarmDescription: Messages have failed too often and are set aside.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt BillingDeadLetters.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  NoticesDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-NoticesDeadLetters
      AlarmDescription: Messages have failed too often and are set aside.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt NoticesDeadLetters.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  ExportsDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-ExportsDeadLetters
      AlarmDescription: Messages have failed too often and are set aside.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt ExportsDeadLetters.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  CourierQueueAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-CourierQueueAge
      AlarmDescription: Results have waited for half an hour.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{Name: QueueName, Value: !GetAtt CourierQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1800
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  BillingQueueAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-BillingQueueAge
      AlarmDescription: Billing events have waited for ten minutes.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{Name: QueueName, Value: !GetAtt BillingQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 600 # SQS stops counting a message at its third delivery, after 730 s
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  NoticesQueueAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-NoticesQueueAge
      AlarmDescription: Webhooks have waited for half an hour.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{Name: QueueName, Value: !GetAtt NoticesQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1800
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  LaneQueueAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: OnAws # the sandbox's emulator has no metric math
    Properties:
      AlarmName: !Sub ${AWS::StackName}-LaneQueueAge
      AlarmDescription: A task has waited two hours for an executor.
      Metrics:
        - {Id: oldest, Expression: MAX(METRICS()), ReturnData: true}
        - Id: openai
          ReturnData: false
          MetricStat:
            Stat: Maximum
            Period: 300
            Metric: {Namespace: AWS/SQS, MetricName: ApproximateAgeOfOldestMessage, Dimensions: [{Name: QueueName, Value: !GetAtt OpenAiLane.QueueName}]}
        - Id: anthropic
          ReturnData: false
          MetricStat:
            Stat: Maximum
            Period: 300
            Metric: {Namespace: AWS/SQS, MetricName: ApproximateAgeOfOldestMessage, Dimensions: [{Name: QueueName, Value: !GetAtt AnthropicLane.QueueName}]}
        - Id: gemini
          ReturnData: false
          MetricStat:
            Stat: Maximum
            Period: 300
            Metric: {Namespace: AWS/SQS, MetricName: ApproximateAgeOfOldestMessage, Dimensions: [{Name: QueueName, Value: !GetAtt GeminiLane.QueueName}]}
        - Id: perplexity
          ReturnData: false
          MetricStat:
            Stat: Maximum
            Period: 300
            Metric: {Namespace: AWS/SQS, MetricName: ApproximateAgeOfOldestMessage, Dimensions: [{Name: QueueName, Value: !GetAtt PerplexityLane.QueueName}]}
        - Id: xai
          ReturnData: false
          MetricStat:
            Stat: Maximum
            Period: 300
            Metric: {Namespace: AWS/SQS, MetricName: ApproximateAgeOfOldestMessage, Dimensions: [{Name: QueueName, Value: !GetAtt XaiLane.QueueName}]}
        - Id: deepseek
          ReturnData: false
          MetricStat:
            Stat: Maximum
            Period: 300
            Metric: {Namespace: AWS/SQS, MetricName: ApproximateAgeOfOldestMessage, Dimensions: [{Name: QueueName, Value: !GetAtt DeepSeekLane.QueueName}]}
        - Id: bedrock
          ReturnData: false
          MetricStat:
            Stat: Maximum
            Period: 300
            Metric: {Namespace: AWS/SQS, MetricName: ApproximateAgeOfOldestMessage, Dimensions: [{Name: QueueName, Value: !GetAtt BedrockLane.QueueName}]}
        - Id: compatible
          ReturnData: false
          MetricStat:
            Stat: Maximum
            Period: 300
            Metric: {Namespace: AWS/SQS, MetricName: ApproximateAgeOfOldestMessage, Dimensions: [{Name: QueueName, Value: !GetAtt CompatibleLane.QueueName}]}
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 7200
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  WorkerCrashesAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: OnAws # the sandbox's emulator has no metric math
    Properties:
      AlarmName: !Sub ${AWS::StackName}-WorkerCrashes
      AlarmDescription: Background functions have crashed or timed out twice in half an hour.
      Metrics:
        - {Id: crashes, Expression: SUM(METRICS()), ReturnData: true}
        - Id: executor
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 1800
            Metric: {Namespace: AWS/Lambda, MetricName: Errors, Dimensions: [{Name: FunctionName, Value: !Ref ExecutorFunction}]}
        - Id: card
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 1800
            Metric: {Namespace: AWS/Lambda, MetricName: Errors, Dimensions: [{Name: FunctionName, Value: !Ref CardFunction}]}
        - Id: courier
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 1800
            Metric: {Namespace: AWS/Lambda, MetricName: Errors, Dimensions: [{Name: FunctionName, Value: !Ref CourierFunction}]}
        - Id: meter
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 1800
            Metric: {Namespace: AWS/Lambda, MetricName: Errors, Dimensions: [{Name: FunctionName, Value: !Ref MeterFunction}]}
        - Id: webhooks
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 1800
            Metric: {Namespace: AWS/Lambda, MetricName: Errors, Dimensions: [{Name: FunctionName, Value: !Ref WebhooksFunction}]}
        - Id: export
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 1800
            Metric: {Namespace: AWS/Lambda, MetricName: Errors, Dimensions: [{Name: FunctionName, Value: !Ref ExportFunction}]}
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 2
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  # ---- Heartbeats ----

  PollerHeartbeatAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-PollerHeartbeat
      AlarmDescription: The poller job has not finished a pass for fifteen minutes.
      Namespace: Sekisho
      MetricName: Heartbeat
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}, {Name: Job, Value: poller}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 3
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      WarmUpConfiguration: {WarmUpPeriodDurationInMinutes: 15}
      AlarmActions: [!Ref AlarmTopic]

  SweeperHeartbeatAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-SweeperHeartbeat
      AlarmDescription: The sweeper job has not finished a pass for fifteen minutes.
      Namespace: Sekisho
      MetricName: Heartbeat
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}, {Name: Job, Value: sweeper}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 3
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      WarmUpConfiguration: {WarmUpPeriodDurationInMinutes: 15}
      AlarmActions: [!Ref AlarmTopic]

  DomainsHeartbeatAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-DomainsHeartbeat
      AlarmDescription: The domains job has not finished a pass for fifteen minutes.
      Namespace: Sekisho
      MetricName: Heartbeat
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}, {Name: Job, Value: domains}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 3
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      WarmUpConfiguration: {WarmUpPeriodDurationInMinutes: 15}
      AlarmActions: [!Ref AlarmTopic]

  DirectoriesHeartbeatAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-DirectoriesHeartbeat
      AlarmDescription: The directories job has not finished a pass for half an hour.
      Namespace: Sekisho
      MetricName: Heartbeat
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}, {Name: Job, Value: directories}]
      Statistic: Sum
      Period: 600
      EvaluationPeriods: 3
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      WarmUpConfiguration: {WarmUpPeriodDurationInMinutes: 30}
      AlarmActions: [!Ref AlarmTopic]

  ReconcileHeartbeatAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-ReconcileHeartbeat
      AlarmDescription: The reconcile job has not finished a pass for an hour.
      Namespace: Sekisho
      MetricName: Heartbeat
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}, {Name: Job, Value: reconcile}]
      Statistic: Sum
      Period: 1200
      EvaluationPeriods: 3
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      WarmUpConfiguration: {WarmUpPeriodDurationInMinutes: 60}
      AlarmActions: [!Ref AlarmTopic]

  CloseHeartbeatAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-CloseHeartbeat
      AlarmDescription: The close job has not finished a pass for three hours.
      Namespace: Sekisho
      MetricName: Heartbeat
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}, {Name: Job, Value: close}]
      Statistic: Sum
      Period: 3600
      EvaluationPeriods: 3
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      WarmUpConfiguration: {WarmUpPeriodDurationInMinutes: 180}
      AlarmActions: [!Ref AlarmTopic]

  StoriesHeartbeatAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-StoriesHeartbeat
      AlarmDescription: The stories job has not finished a pass for three hours.
      Namespace: Sekisho
      MetricName: Heartbeat
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}, {Name: Job, Value: stories}]
      Statistic: Sum
      Period: 3600
      EvaluationPeriods: 3
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      WarmUpConfiguration: {WarmUpPeriodDurationInMinutes: 180}
      AlarmActions: [!Ref AlarmTopic]

  OperationsDashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      DashboardName: !Sub ${AWS::StackName}-${AWS::Region}
      DashboardBody: !Sub |
        {"widgets": [
          {"type": "metric", "width": 8, "height": 6, "properties": {
           "title": "Money at risk", "region": "${AWS::Region}", "stat": "Maximum", "metrics": [
            ["Sekisho", "TasksInDoubt", "Stack", "${AWS::StackName}"],
            ["Sekisho", "DeliveredUnbilled", "Stack", "${AWS::StackName}"],
            ["Sekisho", "LedgerConflicts", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
           "title": "Feed trouble", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
            ["Sekisho", "PullErrors", "Stack", "${AWS::StackName}"],
            ["Sekisho", "SubmitsPaused", "Stack", "${AWS::StackName}"],
            ["Sekisho", "TasksUndelivered", "Stack", "${AWS::StackName}"],
            ["Sekisho", "ProviderAccountProblems", "Stack", "${AWS::StackName}"],
            ["Sekisho", "CardsNotDrawn", "Stack", "${AWS::StackName}"],
            ["Sekisho", "ProviderFallbacks", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
           "title": "Crawl trouble", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
            ["Sekisho", "ProxyErrors", "Stack", "${AWS::StackName}"],
            ["Sekisho", "ProxyStoreErrors", "Stack", "${AWS::StackName}"],
            ["Sekisho", "CrawlsRecovered", "Stack", "${AWS::StackName}"],
            ["Sekisho", "WebhooksGivenUp", "Stack", "${AWS::StackName}"],
            ["Sekisho", "ApiFailures", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
           "title": "Crawler requests", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
            ["AWS/ApiGateway", "Count", "ApiId", "${ProxyApi}"],
            ["AWS/ApiGateway", "4xx", "ApiId", "${ProxyApi}"],
            ["AWS/ApiGateway", "5xx", "ApiId", "${ProxyApi}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
           "title": "Crawler latency, with the origin (p99, ms)", "region": "${AWS::Region}", "stat": "p99", "metrics": [
            ["AWS/ApiGateway", "Latency", "ApiId", "${ProxyApi}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
           "title": "Insights", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
            ["Sekisho", "StoryRunSucceeded", "Stack", "${AWS::StackName}"],
            ["Sekisho", "StoryFailures", "Stack", "${AWS::StackName}"],
            ["Sekisho", "McpFaults", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
           "title": "Messages waiting", "region": "${AWS::Region}", "stat": "Maximum", "metrics": [
            [{"expression": "SEARCH('{AWS/SQS,QueueName} MetricName=\"ApproximateNumberOfMessagesVisible\" ${AWS::StackName}', 'Maximum')"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
           "title": "Function errors", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
            [{"expression": "SEARCH('{AWS/Lambda,FunctionName} MetricName=\"Errors\" ${AWS::StackName}', 'Sum')"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
           "title": "Function throttles", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
            [{"expression": "SEARCH('{AWS/Lambda,FunctionName} MetricName=\"Throttles\" ${AWS::StackName}', 'Sum')"}]]}}
        ]}

Outputs:
  ApiId:
    Value: !Ref HttpApi
  ApiUrl:
    Description: The dashboard. The API is under /v1.
    Value: !If [HasPublicApiUrl, !Ref PublicApiUrl, !GetAtt HttpApi.ApiEndpoint]
  OperatorTokenSecret:
    Value: !Ref OperatorToken
  AlarmTopic:
    Value: !Ref AlarmTopic
  Jobs:
    Description: What `sekisho run` can run.
    Value: poller,sweeper,reconcile,domains,directories,close,stories

  EdgeUrl:
    Description: The path entrance. A keyed crawler fetches <this>/<domain>/<path>.
    Value: !If [HasPublicEdgeUrl, !Ref PublicEdgeUrl, !Sub "https://${PathDistribution.DomainName}"]
  ProxyApiId:
    Value: !Ref ProxyApi

  GrantWriterPolicy:
    Description: Attach this to whoever may add insights grants and do nothing else.
    Value: !Ref GrantWriterPolicy
