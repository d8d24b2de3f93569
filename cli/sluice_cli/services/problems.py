"""Sorts an error by what its reader can do about it."""

from typing import Literal

from attrs import frozen

from sluice.ports import CallFailed, SluiceError

Kind = Literal["credentials", "denied", "unreachable", "refused"]

# Each is an error code of AWS, or the name of an exception of botocore.
_CODES: dict[Kind, set[str]] = {
    "credentials": {
        *("ExpiredToken", "ExpiredTokenException", "RequestExpired", "TokenRefreshRequired"),
        *("InvalidClientTokenId", "InvalidAccessKeyId", "InvalidToken"),
        *("UnrecognizedClientException", "SignatureDoesNotMatch", "InvalidSignatureException"),
        *("NoCredentialsError", "PartialCredentialsError", "CredentialRetrievalError"),
        *("TokenRetrievalError", "UnauthorizedSSOTokenError", "SSOTokenLoadError"),
        *("LoginRefreshRequired", "LoginTokenLoadError"),
    },
    "denied": {"AccessDenied", "AccessDeniedException", "AuthorizationError", "403"},
    "unreachable": {
        *("EndpointConnectionError", "ConnectTimeoutError", "ReadTimeoutError"),
        *("ConnectionClosedError", "ProxyConnectionError", "SSLError"),
    },
}
_SUMMARIES = {
    "credentials": "Your AWS credentials have expired, or are not valid.",
    "denied": "Your AWS credentials do not have a permission that this needs.",
    "unreachable": "AWS cannot be reached.",
}


@frozen
class Problem:
    kind: Kind
    """It is `refused` if the text itself says what is wrong."""
    text: str

    @property
    def summary(self) -> str:
        return _SUMMARIES.get(self.kind, self.text)


def problem_of(error: SluiceError) -> Problem:
    code = error.code if isinstance(error, CallFailed) else ""
    kind = next((kind for kind, codes in _CODES.items() if code in codes), None)
    return Problem(kind or "refused", str(error))
