"""Rules that the template must keep, and that the emulator would not notice if it did not."""

import json
import string

import pytest

from sekisho.sandbox.deploy import read_template

TEMPLATE = read_template()


def of_type(kind):
    resources = TEMPLATE["Resources"].items()
    return {name: each for name, each in resources if each["Type"] == f"AWS::{kind}"}


FUNCTIONS = {name: each["Properties"] for name, each in of_type("Serverless::Function").items()}
MAPPINGS = [each["Properties"] for each in of_type("Lambda::EventSourceMapping").values()]
COMMON_VARIABLES = TEMPLATE["Globals"]["Function"]["Environment"]["Variables"]

LONGEST_STACK_NAME = 49  # as docs/deploying.md says
LONGEST_REGION = "ap-southeast-7"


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
        assert table["DeletionPolicy"] == "RetainExceptOnCreate"
        assert table["UpdateReplacePolicy"] == "Retain"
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


def test_a_first_deployment_that_fails_leaves_nothing_behind():
    assert "Retain" not in [each.get("DeletionPolicy") for each in TEMPLATE["Resources"].values()]


def test_secrets_manager_can_generate_every_secret():
    """It wants one character of each type that is not switched off, and fails if none is left."""
    types = {
        "ExcludeLowercase": string.ascii_lowercase,
        "ExcludeUppercase": string.ascii_uppercase,
        "ExcludeNumbers": string.digits,
        "ExcludePunctuation": string.punctuation,
    }
    for name, secret in of_type("SecretsManager::Secret").items():
        recipe = secret["Properties"]["GenerateSecretString"]
        excluded = set(recipe.get("ExcludeCharacters", ""))
        for switch, characters in types.items():
            assert recipe.get(switch) or set(characters) - excluded, name


def test_only_the_proxy_can_write_the_log_that_is_billed_from():
    denial = {"Ref": "DenyProxyLogsPolicy"}
    free = [name for name, each in FUNCTIONS.items() if denial not in each["Policies"]]
    assert free == ["ProxyFunction"]


def test_no_parameter_opens_loopback_on_aws():
    assert COMMON_VARIABLES["ALLOW_LOOPBACK"]["Fn::If"][:2] == ["OnAws", "false"]


@pytest.mark.parametrize(
    ("kind", "field", "limit"),
    [
        ("Serverless::Function", "FunctionName", 64),
        ("SQS::Queue", "QueueName", 80),
        ("CloudFront::Function", "Name", 64),
    ],
)
def test_names_fit_with_the_longest_stack_name(kind, field, limit):
    named = [each["Properties"] for each in of_type(kind).values() if field in each["Properties"]]
    assert named
    for each in named:
        name = each[field]["Fn::Sub"].replace("${AWS::Region}", LONGEST_REGION)
        assert len(name.replace("${AWS::StackName}", "s" * LONGEST_STACK_NAME)) <= limit, name


def most_bytes(value):
    """A generous size for an environment variable's value, once CloudFormation has filled it in."""
    if isinstance(value, str):
        return len(value)
    target = value.get("Ref")
    if resource := TEMPLATE["Resources"].get(target):
        is_url_or_arn = resource["Type"] in ("AWS::SQS::Queue", "AWS::SecretsManager::Secret")
        return LONGEST_STACK_NAME + len(target) + 20 + 70 * is_url_or_arn
    characters = TEMPLATE["Parameters"].get(target, {}).get("MaxLength")
    return 3 * characters if characters else 70  # Japanese takes three bytes a character


def test_every_environment_fits_in_4_kb():
    for name, function in FUNCTIONS.items():
        variables = COMMON_VARIABLES | function["Environment"]["Variables"]
        as_json = sum(len(f'"{key}":"",') + most_bytes(value) for key, value in variables.items())
        assert as_json <= 4096, name


def test_the_edge_function_fits_in_10_kb():
    assert len(TEMPLATE["Resources"]["EdgeFunction"]["Properties"]["FunctionCode"]) <= 10_000


def test_the_template_is_ascii_since_cloudformation_shows_anything_else_as_question_marks():
    assert json.dumps(TEMPLATE, ensure_ascii=False).isascii()
