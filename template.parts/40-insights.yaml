Parameters:
  # ---- Insights ----
  StorySchedule:
    Type: String
    Default: rate(1 hour)
    AllowedPattern: (rate|cron)\(.+\)
    Description: How often Instagram stories are saved. The alarm expects at least every 2 hours.

Resources:
  # =============================== Insights ===============================

  GrantsTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: Retain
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
        - Statement:
            - Effect: Allow
              Action: [dynamodb:PutItem, dynamodb:UpdateItem]
              Resource: !GetAtt GrantsTable.Arn

  GrantLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties: {RetentionInDays: !Ref LogRetentionDays}

  StoriesTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: Retain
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
    DeletionPolicy: Retain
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
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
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
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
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

Outputs:
  GrantWriterPolicy:
    Description: Attach this to whoever may add insights grants and do nothing else.
    Value: !Ref GrantWriterPolicy
