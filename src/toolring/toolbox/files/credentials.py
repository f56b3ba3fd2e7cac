"""The names of well-known credential files, which the file tools neither read nor change."""

import re
from collections.abc import Sequence

# Each of these is matched against the end of a whole path, so that the workspace may itself be a folder like .aws.
WELL_KNOWN = (
    r"\.envrc|[^/]*\.env|\.env[._-][^/]*",
    r"\.ssh/(?!(config|known_hosts|authorized_keys)(\.old)?$).+|id_(rsa|dsa|ecdsa|ed25519)(_[^/.]*)?|ssh_host_\w+_key",
    r"[^/]+\.(key|ppk|p8|p12|pfx|jks|keystore|kdbx|keytab|tfstate)|\.gnupg/.+|\.password-store/.+",
    r"[._]netrc|\.authinfo|\.htpasswd|\.pgpass|pgpass\.conf|\.pg_service\.conf|\.my(login)?\.cnf|\.dbt/profiles\.yml",
    r"[^/]*\.git/((modules|worktrees)/.+/)?config(\.worktree)?|\.git-credentials|\.config/git/credentials",
    r"\.config/(gh/hosts\.yml|glab-cli/config\.yml|hub|rclone/rclone\.conf|pypoetry/auth\.toml|sops/age/.+)",
    r"\.npmrc|\.yarnrc\.yml|\.pypirc|\.(cargo|gem)/credentials(\.toml)?|\.m2/settings(-security)?\.xml",
    r"\.gradle/gradle\.properties|\.?composer/auth\.json|\.?huggingface/(token|stored_tokens)|\.kaggle/kaggle\.json",
    r"\.aws/(credentials|config|(sso|cli|login)/.+)|\.s3cfg|\.boto|\.azure/[^/]*(token|principal)[^/]*",
    r"\.config/gcloud/.+|application_default_credentials\.json|\.?credentials\.json|client_secret[^/]*\.json",
    r"service[-_]?account([-_]?key)?\.json|[^/]*firebase-adminsdk[^/]*\.json",
    r"\.docker/config\.json|\.dockercfg|containers/auth\.json|\.kube/config|kubeconfig",
    r"\.vault-token|\.terraformrc|credentials\.tfrc\.json|\.databrickscfg|\.streamlit/secrets\.toml",
)
CREDENTIAL = re.compile(rf"/({'|'.join(WELL_KNOWN)})(~|\.(bak|backup|old|orig))?\Z", re.DOTALL)
PUBLIC = re.compile(r"(.*[._-])?(example|sample|template|dist)(\.env)?|.*\.pub")


def is_credential(names: Sequence[str]) -> bool:
    """`names` are those of an absolute path, in lower case."""
    return bool(CREDENTIAL.search("/".join(names))) and not PUBLIC.fullmatch(names[-1])
