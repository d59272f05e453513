"""Checks whether the action that a workflow names exists on GitHub."""

from mergejudge.github.api import Api, ApiError

_NOT_FOUND = (404, 422)  # the repository, or the ref


def is_published(api_url: str, action: str, token: str) -> bool:
    """Does not retry, since a person is waiting. Raises ApiError if GitHub gives no clear answer."""
    path, _, ref = action.partition("@")
    try:
        Api(api_url, "/".join(path.split("/")[:2]), token).send(lambda repo: repo.get_commit(ref).complete())
    except ApiError as error:
        if error.status in _NOT_FOUND:
            return False
        raise
    return True
