"""One S3 bucket."""

from typing import IO

from sekisho.core.aws import AwsError, Client, aws_errors, call


class Bucket:
    def __init__(self, client: Client, name: str) -> None:
        self.name = name
        self._client = client

    def put(self, key: str, body: bytes | IO[bytes], **headers: str) -> None:
        """`headers` are PutObject's own, such as `ContentType`."""
        call(self._client, "put_object", Bucket=self.name, Key=key, Body=body, **headers)

    def get(self, key: str) -> bytes | None:
        """None if there is no such object. Without ListBucket, S3 reports that as a denial."""
        try:
            with aws_errors():
                body: bytes = self._client.get_object(Bucket=self.name, Key=key)["Body"].read()
        except AwsError as error:
            if error.code == "NoSuchKey":
                return None
            raise
        return body

    def link(self, key: str, lifetime_s: int) -> str:
        """A signed URL. It also stops working when the credentials that signed it expire."""
        with aws_errors():
            url: str = self._client.generate_presigned_url(
                "get_object", Params={"Bucket": self.name, "Key": key}, ExpiresIn=lifetime_s
            )
        return url
