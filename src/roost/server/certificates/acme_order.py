"""One order of an ACME issuer, by its HTTP challenge. Every proxy can answer that. It blocks."""

import tempfile
from datetime import datetime, timedelta

import requests
from acme import challenges, client, crypto_util, errors, messages
from josepy.errors import Error as JoseError
from josepy.jwa import ES256
from josepy.jwk import JWKEC

from roost import __version__
from roost.model.routing.records import RoutingSpec
from roost.server.certificates.keys import key_pem, new_key
from roost.server.x509 import Identity, read_certificates, read_key

_PATIENCE = timedelta(seconds=90)
_ELSEWHERE = ("connection", "dns", "unauthorized", "incorrectResponse", "tls")


class OrderFailed(Exception):
    def __init__(self, reason: str, is_limited: bool = False) -> None:
        super().__init__(" ".join(reason.split())[:500].rstrip("."))
        self.is_limited = is_limited


def order(spec: RoutingSpec, account_pem: str, host: str) -> Identity:
    """Raises OrderFailed."""
    account = JWKEC(key=read_key(account_pem.encode(), None))
    network = client.ClientNetwork(account, alg=ES256, user_agent=f"roost/{__version__}")
    try:
        with tempfile.NamedTemporaryFile("w") as trusted, network.session:
            trusted.write(spec.issuer_ca)
            trusted.flush()
            network.verify_ssl = trusted.name if spec.issuer_ca else True  # type: ignore[assignment]
            issuer = client.ClientV2(client.ClientV2.get_directory(spec.issuer, network), network)
            _sign_in(issuer, spec.email)
            return _order(issuer, account, host)
    except errors.ValidationError as error:
        failed = (c.error for each in error.failed_authzrs for c in each.body.challenges if c.error)
        raise _refusal(next(failed, messages.Error.with_code("unauthorized"))) from None
    except errors.IssuanceError as error:
        raise _refusal(error.error) from None
    except messages.Error as error:
        raise _refusal(error) from None
    except errors.TimeoutError:
        raise OrderFailed(f"the issuer gave no verdict in {_PATIENCE.seconds} s") from None
    except (errors.Error, JoseError, requests.RequestException, ValueError) as error:
        raise OrderFailed(f"the issuer at {spec.issuer} cannot be used: {error}") from None


def _sign_in(issuer: client.ClientV2, email: str) -> None:
    asked = messages.NewRegistration.from_data(email=email or None, terms_of_service_agreed=True)
    try:
        issuer.new_account(asked)
    except errors.ConflictError as known:
        body = messages.Registration()
        issuer.net.account = messages.RegistrationResource(uri=known.location, body=body)


def _order(issuer: client.ClientV2, account: JWKEC, host: str) -> Identity:
    key = new_key()
    placed = issuer.new_order(crypto_util.make_csr(key_pem(key), [host]))
    for each in (
        each for each in placed.authorizations if each.body.status != messages.STATUS_VALID
    ):
        by_http = (c for c in each.body.challenges if isinstance(c.chall, challenges.HTTP01))
        if (offered := next(by_http, None)) is None:
            raise OrderFailed("the issuer offers no challenge over HTTP")
        issuer.answer_challenge(offered, offered.chall.response(account))
    done = issuer.poll_and_finalize(placed, datetime.now() + _PATIENCE)
    return Identity(key, read_certificates(done.fullchain_pem.encode()))


def _refusal(error: messages.Error) -> OrderFailed:
    code = (error.typ or "").rpartition(":")[2]
    if code in _ELSEWHERE:
        return OrderFailed(
            "the name does not lead to this cluster's port 80; check its DNS records and the"
            f" firewall. The issuer says: {error.detail}"
        )
    return OrderFailed(f"the issuer refuses: {error.detail}", is_limited=code == "rateLimited")
