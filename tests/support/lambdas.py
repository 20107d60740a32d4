"""Lambda's Invoke, answered by the world's own handlers."""

import io
import json


class FakeLambda:
    def __init__(self, world):
        self._world = world

    def invoke(self, *, FunctionName, Payload):
        function = FunctionName.removeprefix(f"{self._world.deployment.stack.name}-")
        try:
            result, failed = self._world.invoke(function, json.loads(Payload)), {}
        except Exception as error:
            result, failed = {"errorType": type(error).__name__}, {"FunctionError": "Unhandled"}
        return {"StatusCode": 200, "Payload": io.BytesIO(json.dumps(result).encode()), **failed}
