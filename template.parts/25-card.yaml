Resources:
  # ============================= Answer cards =============================

  CardsBucket:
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
        - Statement:
            - Effect: Allow
              Action: [s3:GetObject, s3:PutObject]
              Resource: !Sub ${CardsBucket.Arn}/*

  CardLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties: {RetentionInDays: !Ref LogRetentionDays}
