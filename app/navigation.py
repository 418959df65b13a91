"""What Streamlit runs for each page: the login, the menu, and then the page's own script."""

import streamlit as st

from app.shared import components, login, menu, widgets
from ecbm_core.storage.paths import product_root

st.set_page_config(page_title="ECBM", page_icon="🔬", layout="wide")
st.html(product_root() / "assets" / "web" / "page.css")

if login.required():
    st.navigation([st.Page(login.page, title="Log in")], position="hidden").run()
    components.keep_linked_project()
else:
    with widgets.explained_errors():
        menu.run()
