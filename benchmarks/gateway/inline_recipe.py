"""The usual way to build this: FastAPI under Mangum, with two counters and the SQS send inline.

It is spared the look-ups of the site and the key, which a real one would add.
"""

import json
import os
import time

import boto3
import httpx
from aws_lambda_powertools import Logger
from fastapi import FastAPI, Request, Response
from mangum import Mangum

app = FastAPI()
logger = Logger(service="recipe")
dynamodb, sqs = boto3.client("dynamodb"), boto3.client("sqs")
origin = httpx.Client(base_url=os.environ["AWS_ENDPOINT_URL"])


@app.get("/{path:path}")
async def crawl(path: str, request: Request) -> Response:
    key = request.headers["x-hackii-api-key"]
    for counter in (f"rate#{key}#{int(time.time())}", f"month#{key}"):
        dynamodb.update_item(
            TableName="counters",
            Key={"pk": {"S": counter}},
            UpdateExpression="ADD hits :one",
            ExpressionAttributeValues={":one": {"N": "1"}},
            ReturnValues="UPDATED_NEW",
        )
    page = origin.get(f"/{path}")
    event = {"key": key[:12], "path": path, "bytes": len(page.content)}
    sqs.send_message(QueueUrl=os.environ["BILLING_QUEUE"], MessageBody=json.dumps(event))
    return Response(page.content, page.status_code, {"x-took": page.headers["x-took"]})


handler = Mangum(app, lifespan="off")
