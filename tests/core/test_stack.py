import json

import pytest

from sekisho.core.errors import NotFound, Unavailable
from sekisho.core.stack import Stack


def test_a_misspelt_stack_is_named_with_the_region(deployment):
    with pytest.raises(NotFound, match="there is no stack typo in ap-northeast-1"):
        Stack("typo", deployment.stack.aws).runtime("close")


def test_a_stack_that_is_not_sekisho_is_refused(deployment):
    aws = deployment.stack.aws
    template = json.dumps({"Resources": {"Topic": {"Type": "AWS::SNS::Topic"}}})
    aws("cloudformation").create_stack(StackName="other", TemplateBody=template)
    with pytest.raises(Unavailable, match="none of Sekisho's outputs"):
        _ = Stack("other", aws).jobs
    with pytest.raises(NotFound, match="has no function close"):
        Stack("other", aws).runtime("close")


@pytest.mark.parametrize("content", ["", "{}"])
def test_a_damaged_sandbox_file_is_named(tmp_path, content):
    (tmp_path / "stack.json").write_text(content)
    with pytest.raises(Unavailable, match=r"stack\.json"):
        Stack.local(tmp_path)
