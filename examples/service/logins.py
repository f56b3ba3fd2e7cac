"""Stands for your logins, and for the check of a webhook's signature. Each person has a key made from SUPPORT_SECRET.

Run as a program, it prints everybody's link.
"""

import hmac
import os
import sys
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, HTTPException, Request, Response
from fastapi.responses import HTMLResponse

ROLES = {"ann": "customer", "bob": "customer", "sam": "staff", "courier": "courier"}
OWN_URL = os.environ.get("SUPPORT_URL", "http://127.0.0.1:8000")
SECRET = os.environ.get("SUPPORT_SECRET", "")
if len(SECRET) < 32:
    sys.exit("Set SUPPORT_SECRET to 32 or more random characters, the same in every process.")

# A link has its key after the "#", which reaches no server's log.
PAGE = """<!doctype html><title>Log in</title><link rel="icon" href="data:,"><body><script type="module">
const body = JSON.stringify({ key: location.hash.slice(1) });
const response = await fetch("/login", { method: "POST", headers: { "Content-Type": "application/json" }, body });
const { page, detail } = await response.json();
response.ok ? location.replace(page) : document.body.append(detail);
</script>"""
router = APIRouter()


def key_of(name: str) -> str:
    return f"{name}.{hmac.digest(SECRET.encode(), name.encode(), 'sha256').hex()}"


def owner_of(key: str) -> str:
    name = key.partition(".")[0]
    if not (name in ROLES and key.isascii() and hmac.compare_digest(key, key_of(name))):
        raise HTTPException(401, "Log in with your link.")
    return name


def logged_in_as(role: str) -> Any:
    """Each role has a cookie of its own, so that one browser can try them all. A program sends a bearer token."""

    async def name_of_user(request: Request) -> str:
        name = owner_of(request.cookies.get(role) or request.headers.get("Authorization", "").removeprefix("Bearer "))
        if ROLES[name] != role:
            raise HTTPException(403)
        return name

    return Depends(name_of_user)


@router.get("/login")
async def page() -> HTMLResponse:
    return HTMLResponse(PAGE)


@router.post("/login")
async def log_in(key: Annotated[str, Body(embed=True)], response: Response) -> dict[str, str]:
    role = ROLES[owner_of(key)]
    # With SameSite, a POST from another site's page carries no cookie.
    response.set_cookie(role, key, httponly=True, samesite="lax", secure=OWN_URL.startswith("https:"))
    return {"page": "/staff" if role == "staff" else "/"}


if __name__ == "__main__":
    for name, role in ROLES.items():
        how = "Authorization: Bearer " if role == "courier" else f"{OWN_URL}/login#"
        print(f"{name:8}{role:9}{how}{key_of(name)}")
