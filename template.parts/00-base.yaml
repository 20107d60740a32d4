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
    Description: The API's address, if you put a domain of your own in front of it.
  PublicEdgeUrl:
    Type: String
    Default: ""
    AllowedPattern: (https?://[^/ ]+)?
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
    Description: For the sandbox only. On AWS it would expose Lambda's runtime API to site owners.

Conditions:
  HasPublicApiUrl: !Not [!Equals [!Ref PublicApiUrl, ""]]
  HasPublicEdgeUrl: !Not [!Equals [!Ref PublicEdgeUrl, ""]]
  TriggersOn: !Equals [!Ref Triggers, ENABLED]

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
        ALLOW_LOOPBACK: !Ref AllowLoopback
        JOBS_TABLE: !Ref JobsTable
        ENTRIES_TABLE: !Ref EntriesTable
        BOOKS_TABLE: !Ref BooksTable
        ISSUER_NAME: !Ref IssuerName
        ISSUER_REGISTRATION_NUMBER: !Ref IssuerRegistrationNumber
        ISSUER_PAYMENT_DETAILS: !Ref IssuerPaymentDetails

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
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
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

  OperatorToken:
    Type: AWS::SecretsManager::Secret
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      Description: The operator's bearer token for the API and the dashboard
      GenerateSecretString:
        PasswordLength: 48
        ExcludeCharacters: "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"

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
