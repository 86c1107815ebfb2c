"""Bedrock's and Vertex's credentials, found as each cloud's own tools find them."""

import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ...core import InputError, missing_extra
from ..failures import described
from .access import first_set
from .bodies import given


class Cloud(NamedTuple):
    """A cloud that has a route of its own, and is reached through litellm."""

    route: str
    provider: str
    """litellm's name for it."""
    addresses: tuple[str, ...]
    """The environment variables that may hold another address for it."""
    account: Callable[[], dict[str, Any]]
    """Checks for credentials, and gives litellm's arguments for them."""
    defaults: Mapping[str, Any] = {}


def _bedrock_account() -> dict[str, Any]:
    """Check for a bearer token, keys, a profile or a role, and give what litellm needs of them."""
    import boto3
    from botocore.exceptions import BotoCoreError, ClientError

    fix = "Set AWS_BEARER_TOKEN_BEDROCK, or AWS_PROFILE after `aws sso login`."
    try:
        session = boto3.Session()
        has_any = os.environ.get("AWS_BEARER_TOKEN_BEDROCK") or session.get_credentials()
    except (BotoCoreError, ClientError) as error:
        raise InputError(f"Bedrock's credentials fail ({described(str(error))}). {fix}") from None
    if not has_any:
        raise InputError(f"Bedrock needs credentials. {fix}")
    region = os.environ.get(first_set("AWS_REGION_NAME", "AWS_REGION")) or session.region_name
    return given(aws_region_name=region)


def _vertex_account() -> dict[str, Any]:
    """Check for application default credentials, and give the project and location."""
    try:
        import google.auth
        from google.auth.exceptions import GoogleAuthError
    except ImportError as error:
        raise missing_extra("litellm", "Vertex", error) from None
    project = os.environ.get(first_set("VERTEXAI_PROJECT", "GOOGLE_CLOUD_PROJECT"))
    if not os.environ.get("VERTEXAI_CREDENTIALS"):
        try:
            _, own_project = google.auth.default()
        except GoogleAuthError as error:
            raise InputError(
                f"Vertex needs credentials ({described(str(error))}). Run `gcloud auth "
                "application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS."
            ) from None
        if not (project := project or own_project):
            raise InputError("Vertex needs a project. Set GOOGLE_CLOUD_PROJECT to its id.")
    location = os.environ.get(first_set("VERTEXAI_LOCATION", "GOOGLE_CLOUD_LOCATION"))
    return given(vertex_project=project, vertex_location=location or None)


BEDROCK = Cloud(
    "bedrock",
    "bedrock",
    ("AWS_BEDROCK_RUNTIME_ENDPOINT", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"),
    _bedrock_account,
)
VERTEX = Cloud(
    "vertex", "vertex_ai", ("VERTEXAI_API_BASE",), _vertex_account, {"vertex_location": "global"}
)
CLOUDS = {cloud.provider: cloud for cloud in (BEDROCK, VERTEX)}
