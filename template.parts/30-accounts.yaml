Resources:
  # ============================ Crawl: accounts ============================

  CrawlTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: Retain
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
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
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
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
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
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties: {RetentionInDays: !Ref LogRetentionDays}

  # ============================ Crawl: webhooks ============================

  # Webhook endpoints, outboxes and delivery logs.
  NoticesTable:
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

  # Every publisher's webhook secret is derived from this. Changing it changes them all.
  WebhookKey:
    Type: AWS::SecretsManager::Secret
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      GenerateSecretString: {PasswordLength: 64}

  # Billed crawls, from the meter to the webhooks function. Each site is a tenant of a fair queue.
  NoticesQueue:
    Type: AWS::SQS::Queue
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      VisibilityTimeout: 360
      MessageRetentionPeriod: 1209600
      RedrivePolicy: {deadLetterTargetArn: !GetAtt NoticesDeadLetters.Arn, maxReceiveCount: 20}

  NoticesDeadLetters:
    Type: AWS::SQS::Queue
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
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
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties: {RetentionInDays: !Ref LogRetentionDays}
