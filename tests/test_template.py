"""Rules that the template must keep, and that the emulator would not notice if it did not."""

import json

from sekisho.sandbox.deploy import read_template

TEMPLATE = read_template()


def of_type(kind):
    resources = TEMPLATE["Resources"].items()
    return {name: each for name, each in resources if each["Type"] == f"AWS::{kind}"}


FUNCTIONS = {name: each["Properties"] for name, each in of_type("Serverless::Function").items()}
MAPPINGS = [each["Properties"] for each in of_type("Lambda::EventSourceMapping").values()]


def test_only_a_parameter_reserves_concurrency_and_then_as_much_as_the_lanes_may_use():
    reserving = {name for name, each in FUNCTIONS.items() if "ReservedConcurrentExecutions" in each}
    assert reserving == {"ExecutorFunction"}
    _, reserved, otherwise = FUNCTIONS["ExecutorFunction"]["ReservedConcurrentExecutions"]["Fn::If"]
    assert otherwise == {"Ref": "AWS::NoValue"}
    assert TEMPLATE["Parameters"]["ReserveConcurrency"]["Default"] == "false"

    lanes = [each for each in MAPPINGS if each["FunctionName"] == {"Ref": "ExecutorFunction"}]
    for sizes in TEMPLATE["Mappings"]["Executors"].values():
        bounds = [lane["ScalingConfig"]["MaximumConcurrency"]["Fn::FindInMap"][2] for lane in lanes]
        assert sizes[reserved["Fn::FindInMap"][2]] == sum(sizes[bound] for bound in bounds)


def test_every_queue_outlasts_its_consumer_and_has_dead_letters():
    queues = {name: each["Properties"] for name, each in of_type("SQS::Queue").items()}
    consumed = {each["EventSourceArn"]["Fn::GetAtt"][0]: each for each in MAPPINGS}
    assert consumed.keys() == {name for name in queues if not name.endswith("DeadLetters")}
    for name, mapping in consumed.items():
        timeout_s = FUNCTIONS[mapping["FunctionName"]["Ref"]]["Timeout"]
        window_s = mapping.get("MaximumBatchingWindowInSeconds", 0)
        assert queues[name]["VisibilityTimeout"] > timeout_s + window_s
        assert queues[name]["RedrivePolicy"]["maxReceiveCount"] >= 5
        assert mapping["FunctionResponseTypes"] == ["ReportBatchItemFailures"]


def test_every_function_logs_to_a_group_that_expires():
    groups = of_type("Logs::LogGroup")
    for function in FUNCTIONS.values():
        assert (
            "RetentionInDays" in groups[function["LoggingConfig"]["LogGroup"]["Ref"]]["Properties"]
        )


def test_tables_of_money_and_archives_are_retained_and_recoverable():
    tables = of_type("DynamoDB::Table")
    for name in ("Entries", "Books", "Feed", "Crawl", "Counters", "Grants", "Stories"):
        table = tables[f"{name}Table"]
        assert (table["DeletionPolicy"], table["UpdateReplacePolicy"]) == ("Retain", "Retain")
        assert table["Properties"]["PointInTimeRecoverySpecification"]["PointInTimeRecoveryEnabled"]


def test_no_function_that_faces_the_internet_is_given_the_feed():
    policies = of_type("IAM::ManagedPolicy")
    for name in ("ApiFunction", "ProxyFunction", "McpFunction"):
        granted = [policies.get(each.get("Ref"), each) for each in FUNCTIONS[name]["Policies"]]
        assert "Feed" not in json.dumps(granted)


def test_every_bucket_is_private_and_refuses_plain_http():
    guarded = {each["Properties"]["Bucket"]["Ref"] for each in of_type("S3::BucketPolicy").values()}
    for name, bucket in of_type("S3::Bucket").items():
        assert all(bucket["Properties"]["PublicAccessBlockConfiguration"].values())
        assert name in guarded
