Parameters:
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
    Description: How many tasks an executor asks at once, 1 to 64, then any exceptions, such as 16,anthropic=4.
  FeedRequestsPerMinute:
    Type: String
    Default: "1200"
    AllowedPattern: "[1-9][0-9]*(, ?(openai|anthropic|gemini|perplexity|xai|deepseek|bedrock|openai_compatible)=[1-9][0-9]*)*"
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
  ReserveExecutors: !Equals [!Ref ReserveConcurrency, "true"]

Resources:
  # ================================= Feed =================================

  FeedTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: Retain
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
    DeletionPolicy: Retain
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
    DeletionPolicy: Retain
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
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      QueueName: !Sub ${AWS::StackName}-lane-openai
      VisibilityTimeout: 5400
      RedrivePolicy: {deadLetterTargetArn: !GetAtt LaneDeadLetters.Arn, maxReceiveCount: 10}

  AnthropicLane:
    Type: AWS::SQS::Queue
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      QueueName: !Sub ${AWS::StackName}-lane-anthropic
      VisibilityTimeout: 5400
      RedrivePolicy: {deadLetterTargetArn: !GetAtt LaneDeadLetters.Arn, maxReceiveCount: 10}

  GeminiLane:
    Type: AWS::SQS::Queue
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      QueueName: !Sub ${AWS::StackName}-lane-gemini
      VisibilityTimeout: 5400
      RedrivePolicy: {deadLetterTargetArn: !GetAtt LaneDeadLetters.Arn, maxReceiveCount: 10}

  PerplexityLane:
    Type: AWS::SQS::Queue
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      QueueName: !Sub ${AWS::StackName}-lane-perplexity
      VisibilityTimeout: 5400
      RedrivePolicy: {deadLetterTargetArn: !GetAtt LaneDeadLetters.Arn, maxReceiveCount: 10}

  XaiLane:
    Type: AWS::SQS::Queue
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      QueueName: !Sub ${AWS::StackName}-lane-xai
      VisibilityTimeout: 5400
      RedrivePolicy: {deadLetterTargetArn: !GetAtt LaneDeadLetters.Arn, maxReceiveCount: 10}

  DeepSeekLane:
    Type: AWS::SQS::Queue
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      QueueName: !Sub ${AWS::StackName}-lane-deepseek
      VisibilityTimeout: 5400
      RedrivePolicy: {deadLetterTargetArn: !GetAtt LaneDeadLetters.Arn, maxReceiveCount: 10}

  BedrockLane:
    Type: AWS::SQS::Queue
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      QueueName: !Sub ${AWS::StackName}-lane-bedrock
      VisibilityTimeout: 5400
      RedrivePolicy: {deadLetterTargetArn: !GetAtt LaneDeadLetters.Arn, maxReceiveCount: 10}

  CompatibleLane:
    Type: AWS::SQS::Queue
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      QueueName: !Sub ${AWS::StackName}-lane-openai_compatible
      VisibilityTimeout: 5400
      RedrivePolicy: {deadLetterTargetArn: !GetAtt LaneDeadLetters.Arn, maxReceiveCount: 10}

  LaneDeadLetters:
    Type: AWS::SQS::Queue
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties: {MessageRetentionPeriod: 1209600}

  CourierQueue:
    Type: AWS::SQS::Queue
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      VisibilityTimeout: 720
      RedrivePolicy: {deadLetterTargetArn: !GetAtt CourierDeadLetters.Arn, maxReceiveCount: 10}

  CourierDeadLetters:
    Type: AWS::SQS::Queue
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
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
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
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
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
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
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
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
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties: {RetentionInDays: !Ref LogRetentionDays}
