"""The Streamlit app: a thin layer over ecbm_core."""
