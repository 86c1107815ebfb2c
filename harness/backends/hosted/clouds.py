"""Bedrock's and Vertex's credentials, found as each cloud's own tools find them."""

import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ...core import InputError, missing_extra
from ..failures import clean_message
from .access import first_set
from .bodies import without_none


class Cloud(NamedTuple):
    """A cloud that has a route of its own, and is reached through litellm."""

    route: str
    provider: str
    """litellm's name for the cloud."""
    addresses: tuple[str, ...]
    """The environment variables that may override the cloud's address."""
    account: Callable[[], dict[str, Any]]
    """Checks for credentials, and returns the arguments that litellm needs to use them."""
    defaults: Mapping[str, Any] = {}


def _bedrock_account() -> dict[str, Any]:
    """Check for a bearer token, keys, a profile or a role, and return the region."""
    import boto3
    from botocore.exceptions import BotoCoreError, ClientError

    fix = "Set AWS_BEARER_TOKEN_BEDROCK, or AWS_PROFILE after `aws sso login`."
    try:
        session = boto3.Session()
        has_credentials = os.environ.get("AWS_BEARER_TOKEN_BEDROCK") or session.get_credentials()
    except (BotoCoreError, ClientError) as error:
        raise InputError(
            f"Bedrock's credentials fail ({clean_message(str(error))}). {fix}"
        ) from None
    if not has_credentials:
        raise InputError(f"Bedrock needs credentials. {fix}")
    region = os.environ.get(first_set("AWS_REGION_NAME", "AWS_REGION")) or session.region_name
    return without_none(aws_region_name=region)


def _vertex_account() -> dict[str, Any]:
    """Check for application default credentials, and return the project and location."""
    try:
        import google.auth
        from google.auth.exceptions import GoogleAuthError
    except ImportError as error:
        raise missing_extra("litellm", "Vertex", error) from None
    project = os.environ.get(first_set("VERTEXAI_PROJECT", "GOOGLE_CLOUD_PROJECT"))
    if not os.environ.get("VERTEXAI_CREDENTIALS"):
        try:
            _, default_project = google.auth.default()
        except GoogleAuthError as error:
            raise InputError(
                f"Vertex needs credentials ({clean_message(str(error))}). Run `gcloud auth "
                "application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS."
            ) from None
        if not (project := project or default_project):
            raise InputError("Vertex needs a project. Set GOOGLE_CLOUD_PROJECT to its id.")
    location = os.environ.get(first_set("VERTEXAI_LOCATION", "GOOGLE_CLOUD_LOCATION"))
    return without_none(vertex_project=project, vertex_location=location or None)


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
