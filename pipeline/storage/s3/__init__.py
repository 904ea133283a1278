"""S3 through boto3. Local work never imports this."""

from pipeline.storage.s3.bucket import Bucket
from pipeline.storage.s3.store import S3Store

__all__ = ["Bucket", "S3Store"]
