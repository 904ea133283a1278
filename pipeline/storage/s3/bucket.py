"""Requests to a bucket: tried again where that can help, and failing with a named cause."""

import hashlib
import re
from base64 import b64encode
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import boto3
from botocore import exceptions as boto
from botocore.config import Config
from tenacity import (
    Retrying,
    retry,
    retry_if_exception,
    retry_if_exception_type,
    stop_after_attempt,
    stop_after_delay,
    wait_random_exponential,
)

from pipeline.errors import (
    Forbidden,
    InColdStorage,
    NoAccess,
    ObjectChanged,
    StorageError,
    StorageUnavailable,
)
from vsr import pulse

_CONFIG = Config(
    retries={"mode": "standard", "total_max_attempts": 5},
    connect_timeout=10,
    read_timeout=30,
    max_pool_connections=64,
    # MD5 is sent instead: SeaweedFS does not check a CRC, and MinIO cannot copy parts under one.
    request_checksum_calculation="when_required",
)
_EXPIRED = ("ExpiredToken", "TokenRefreshRequired", "InvalidToken", "InvalidAccessKeyId")
_KINDS: dict[str, type[StorageError]] = {
    **dict.fromkeys((*_EXPIRED, "SignatureDoesNotMatch", "AllAccessDisabled"), NoAccess),
    **dict.fromkeys(("NoSuchBucket", "InvalidBucketName", "PermanentRedirect"), NoAccess),
    **dict.fromkeys(("404", "NoSuchKey", "PreconditionFailed", "InvalidRange"), ObjectChanged),
    **dict.fromkeys(("429", "RequestTimeout", "BadDigest"), StorageUnavailable),
    "400": StorageUnavailable,  # a reply to HEAD has no body, so it cannot say that a token expired
    "NoSuchUpload": ObjectChanged,
    "InvalidObjectState": InColdStorage,
}
_UNREACHABLE = (
    boto.ConnectionError,
    boto.HTTPClientError,
    boto.IncompleteReadError,
    boto.FlexibleChecksumError,
    boto.CredentialRetrievalError,
)
_OF_ONE_OBJECT = ("get_object", "head_object", "restore_object")


@dataclass(frozen=True)
class Bucket:
    name: str
    mock_endpoint: str | None = None
    """A mock server, which is never shown the user's credentials."""
    patience_s: float = field(default=0, compare=False)
    """How long to go on trying, once boto3 has given up."""

    def request(self, operation: str, **parameters: Any) -> dict[str, Any]:
        """A request's `Body` goes with its checksum, and a reply's is read whole."""
        if "Body" in parameters:
            md5 = hashlib.md5(parameters["Body"], usedforsecurity=False)
            parameters["ContentMD5"] = b64encode(md5.digest()).decode()
        return Retrying(
            retry=retry_if_exception_type(StorageUnavailable),
            stop=stop_after_delay(self.patience_s),
            wait=wait_random_exponential(max=10),
            reraise=True,
        )(self._send_or_explain, operation, parameters)

    def _send_or_explain(self, operation: str, parameters: dict[str, Any]) -> dict[str, Any]:
        url = f"s3://{self.name}/{parameters.get('Key', parameters.get('Prefix', ''))}"
        try:
            return self._send(operation, parameters)
        except boto.ClientError as error:
            code, message = _code(error), error.response["Error"].get("Message")
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 500)
            kind = StorageUnavailable if status >= 500 or status == 429 else StorageError
            if status == 403:
                kind = Forbidden if operation in _OF_ONE_OBJECT else NoAccess
            raise _KINDS.get(code, kind)(f"{url}: {message or code}") from error
        except boto.BotoCoreError as error:
            cause = re.sub(r"(?<=//)[^/\s]*@", "", " ".join(str(error).split()))
            kind = StorageUnavailable if isinstance(error, _UNREACHABLE) else NoAccess
            raise kind(f"{url}: {cause}") from None

    @retry(
        retry=retry_if_exception(lambda error: _is_beyond_boto(error)),
        stop=stop_after_attempt(3),
        before_sleep=lambda _: _forget_clients(),
        reraise=True,
    )
    def _send(self, operation: str, parameters: dict[str, Any]) -> dict[str, Any]:
        reply = getattr(_client(self.mock_endpoint), operation)(Bucket=self.name, **parameters)
        pulse.beat()
        return reply | {"Body": reply["Body"].read()} if "Body" in reply else reply


def _is_beyond_boto(error: BaseException) -> bool:
    """It retries no reply that breaks off, and reads a file of credentials only once."""
    if isinstance(error, boto.ClientError):
        return _code(error) in (*_EXPIRED, "400", "403")
    return isinstance(error, boto.ResponseStreamingError | boto.IncompleteReadError)


def _code(error: Any) -> str:
    return str(error.response["Error"].get("Code"))


def _forget_clients() -> None:
    _client.cache_clear()


@cache
def _client(mock_endpoint: str | None) -> Any:
    mock = {
        "endpoint_url": mock_endpoint,
        "aws_access_key_id": "mock",
        "aws_secret_access_key": "mock-secret",
        "region_name": "us-east-1",
    }
    return boto3.Session().client("s3", config=_CONFIG, **(mock if mock_endpoint else {}))
