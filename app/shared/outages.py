"""Keep a page usable while the server is away.

Streamlit would cover it with a "Connection error" dialog, behind which nothing can be typed or
clicked. Our components keep what is done meanwhile, and the bar says that the server is away.
"""

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

# Streamlit's page asks for these settings as it starts, and no option of the server sets them.
_HOST_CONFIG = {"blockErrorDialogs": True, "allowedOrigins": [], "metricsUrl": ""}


def without_error_dialogs(app: ASGIApp) -> ASGIApp:
    """Wrap `app`, so that Streamlit's page is told to show no error dialogs."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        is_asked = scope["type"] == "http" and scope["path"].endswith("/_stcore/host-config")
        await (JSONResponse(_HOST_CONFIG) if is_asked else app)(scope, receive, send)

    return serve
