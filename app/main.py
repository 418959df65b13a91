"""The app's entry point, `streamlit run app/main.py`: Streamlit's pages and our own routes."""

import os
import sys
from contextlib import AbstractAsyncContextManager
from pathlib import Path

import streamlit as st
from starlette.middleware import Middleware
from starlette.routing import Mount

ROOT = Path(__file__).resolve().parent.parent
if str(ROOT) not in sys.path:  # `streamlit run` adds only this file's own folder
    sys.path.insert(0, str(ROOT))
# Read when torch is first imported. Its idle threads would spin, on cores that the browser and
# other tabs need.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

from app.shared import components, login  # noqa: E402
from app.shared.door import Door, check_settings  # noqa: E402
from app.shared.outages import without_error_dialogs  # noqa: E402
from app.shared.sockets import reply_without_delay  # noqa: E402
from ecbm_core.server.api import app as api  # noqa: E402
from ecbm_core.server.guard import HostGuard  # noqa: E402
from ecbm_core.server.routes import PREFIX, mounts  # noqa: E402

_API = components.routes_base().removesuffix(f"/{PREFIX}") + api.PREFIX
check_settings()


def _lifespan(app: object) -> AbstractAsyncContextManager[None]:
    reply_without_delay()
    return api.background_work(app)


app = st.App(
    ROOT / "app" / "navigation.py",
    routes=[
        *mounts(components.routes_base(), login.access),
        Mount(_API, api.api_app(login.api_policy)),
    ],
    middleware=[
        Middleware(HostGuard, login.access, but=_API),
        Middleware(Door, api=_API, routes=components.routes_base()),
        Middleware(without_error_dialogs),
    ],
    lifespan=_lifespan,
)
