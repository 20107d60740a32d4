Parameters:
  # ---- Operations ----
  AlarmEmail:
    Type: String
    Default: ""
    Description: Where alarms are sent. SNS first mails a link to confirm the address.

Conditions:
  HasAlarmEmail: !Not [!Equals [!Ref AlarmEmail, ""]]

Resources:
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
      AlarmDescription: A partner's gateway keeps failing, so its results are held back.
      Namespace: Sekisho
      MetricName: SubmitsPaused
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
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
      AlarmDescription: An AI platform refuses a key, or its quota is used up.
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
      AlarmDescription: API Gateway is answering crawlers with 5xx, for whatever reason.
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
      AlarmDescription: The API or the dashboard answered 5xx.
      Namespace: Sekisho
      MetricName: ApiFailures
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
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
      Period: 300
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

  # ---- Queues ----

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
      AlarmDescription: Billing events have waited for half an hour.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{Name: QueueName, Value: !GetAtt BillingQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1800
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
            Metric:
              Namespace: AWS/SQS
              MetricName: ApproximateAgeOfOldestMessage
              Dimensions: [{Name: QueueName, Value: !GetAtt OpenAiLane.QueueName}]
        - Id: anthropic
          ReturnData: false
          MetricStat:
            Stat: Maximum
            Period: 300
            Metric:
              Namespace: AWS/SQS
              MetricName: ApproximateAgeOfOldestMessage
              Dimensions: [{Name: QueueName, Value: !GetAtt AnthropicLane.QueueName}]
        - Id: gemini
          ReturnData: false
          MetricStat:
            Stat: Maximum
            Period: 300
            Metric:
              Namespace: AWS/SQS
              MetricName: ApproximateAgeOfOldestMessage
              Dimensions: [{Name: QueueName, Value: !GetAtt GeminiLane.QueueName}]
        - Id: perplexity
          ReturnData: false
          MetricStat:
            Stat: Maximum
            Period: 300
            Metric:
              Namespace: AWS/SQS
              MetricName: ApproximateAgeOfOldestMessage
              Dimensions: [{Name: QueueName, Value: !GetAtt PerplexityLane.QueueName}]
        - Id: xai
          ReturnData: false
          MetricStat:
            Stat: Maximum
            Period: 300
            Metric:
              Namespace: AWS/SQS
              MetricName: ApproximateAgeOfOldestMessage
              Dimensions: [{Name: QueueName, Value: !GetAtt XaiLane.QueueName}]
        - Id: deepseek
          ReturnData: false
          MetricStat:
            Stat: Maximum
            Period: 300
            Metric:
              Namespace: AWS/SQS
              MetricName: ApproximateAgeOfOldestMessage
              Dimensions: [{Name: QueueName, Value: !GetAtt DeepSeekLane.QueueName}]
        - Id: bedrock
          ReturnData: false
          MetricStat:
            Stat: Maximum
            Period: 300
            Metric:
              Namespace: AWS/SQS
              MetricName: ApproximateAgeOfOldestMessage
              Dimensions: [{Name: QueueName, Value: !GetAtt BedrockLane.QueueName}]
        - Id: compatible
          ReturnData: false
          MetricStat:
            Stat: Maximum
            Period: 300
            Metric:
              Namespace: AWS/SQS
              MetricName: ApproximateAgeOfOldestMessage
              Dimensions: [{Name: QueueName, Value: !GetAtt CompatibleLane.QueueName}]
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 7200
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
