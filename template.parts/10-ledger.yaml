Parameters:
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
    Description: Consumption tax, added to each invoice.

Resources:
  # ================================ Ledger ================================

  EntriesTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: Retain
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
    DeletionPolicy: Retain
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
      Description: Lets a function post entries. No role can update or delete one.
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
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties: {RetentionInDays: !Ref LogRetentionDays}

  ExportsTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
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
    DeletionPolicy: Retain # CloudFormation cannot delete a bucket that holds anything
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
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      VisibilityTimeout: 960
      RedrivePolicy: {deadLetterTargetArn: !GetAtt ExportsDeadLetters.Arn, maxReceiveCount: 20}

  ExportsDeadLetters:
    Type: AWS::SQS::Queue
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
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
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties: {RetentionInDays: !Ref LogRetentionDays}
