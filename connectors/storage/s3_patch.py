"""A replacement for Beam's S3 client that reuses connections and can upload an empty file."""

from typing import Any

from apache_beam.io.aws.clients.s3 import boto3_client, messages

_BeamClient = boto3_client.Client


class _S3Client(_BeamClient):
    """Shares one connection pool. Beam creates a client for every call, which takes 0.2 s of CPU."""

    _latest: tuple[Any, dict[str, Any]] | None = None

    def __init__(self, options: Any) -> None:
        latest = _S3Client._latest
        if latest and latest[0] is options:
            vars(self).update(latest[1])
        else:
            super().__init__(options)
            _S3Client._latest = options, dict(vars(self))

    def complete_multipart_upload(self, request: Any) -> None:
        if not request.parts:  # an empty file, which S3 accepts only as one empty part
            empty = messages.UploadPartRequest(request.bucket, request.object, request.upload_id, 1, b"")
            request.parts = [{"ETag": self.upload_part(empty).etag, "PartNumber": 1}]
        super().complete_multipart_upload(request)


def install_s3_client() -> None:
    """Makes Beam use this client in the current process. A client that the caller has substituted is left in place."""
    if boto3_client.Client is _BeamClient:  # Beam has no option that selects the client
        boto3_client.Client = _S3Client
