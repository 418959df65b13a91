// Calls to the routes of ecbm_core/server.
import { Signal } from "./signal.js";
import { recall } from "./tab.js";

/** @import { CallRoutes, Exact, FetchFileRoutes, SendFileRoutes } from "../types.js" */

/** @type {import("../streamlit.js").PageData} */
export const page = {
  base: "",
  token: "",
  identity: null,
  role: "viewer",
  project: 0,
  projectName: "",
  lineage: "",
};

export const tokenRefused = new Signal();

export class ServerError extends Error {
  /**
   * @param {string} message
   * @param {number} status 0 if the server was not reached
   */
  constructor(message, status) {
    super(message);
    this.status = status;
    this.isGone = status === 410;
    /** Whether the very same request will fail again, whatever else changes. */
    this.isFinal = [410, 413, 422, 500].includes(status);
  }
}

/** @param {unknown} error */
export function asServerError(error) {
  if (error instanceof ServerError) return error;
  throw error;
}

/**
 * @param {string} route
 * @param {BodyInit} body
 * @param {string} type
 * @param {AbortSignal} [signal]
 */
async function send(route, body, type, signal) {
  const name = encodeURIComponent(recall("reviewer", ""));
  const headers = { "X-ECBM-Token": page.token, "X-ECBM-Reviewer": name, "Content-Type": type };
  const request = { method: "POST", headers, body, signal };
  const response = await fetch(`${page.base}/${route}`, request).catch(unreachable);
  if (response.ok) return response;
  if (response.headers.has("X-ECBM-Signed-Out")) location.reload();
  else if (response.status === 401) tokenRefused.emit();
  const refusal = await response.json().catch(() => ({}));
  const unexplained = `The server refused this (${response.status}).`;
  throw new ServerError(refusal.error ?? unexplained, response.status);
}

/** @returns {never} */
function unreachable() {
  throw new ServerError("The server can't be reached.", 0);
}

/**
 * @template {keyof CallRoutes} Route
 * @template {CallRoutes[Route]["request"]} Fields
 * @param {Route} route
 * @param {Fields & Exact<Fields, CallRoutes[Route]["request"]>} fields
 * @param {AbortSignal} [signal]
 * @returns {Promise<CallRoutes[Route]["reply"]>}
 */
export async function call(route, fields, signal) {
  const response = await send(route, JSON.stringify(fields), "application/json", signal);
  return response.json().catch(unreachable);
}

/**
 * @template {keyof FetchFileRoutes} Route
 * @param {Route} route
 * @param {FetchFileRoutes[Route]["request"]} fields which `download` has checked for extra ones
 */
export async function fetchFile(route, fields) {
  const response = await send(route, JSON.stringify(fields), "application/json");
  const problem = decodeURIComponent(response.headers.get("X-ECBM-Problem") ?? "");
  return { content: await response.blob().catch(unreachable), problem };
}

/**
 * Returns the names and contents of the parts of a reply in multipart/form-data.
 * @template {keyof FetchFileRoutes} Route
 * @template {FetchFileRoutes[Route]["request"]} Fields
 * @param {Route} route
 * @param {Fields & Exact<Fields, FetchFileRoutes[Route]["request"]>} fields
 */
export async function fetchParts(route, fields) {
  const response = await send(route, JSON.stringify(fields), "application/json");
  return [...(await response.formData().catch(unreachable))];
}

/**
 * @template {keyof SendFileRoutes} Route
 * @template {SendFileRoutes[Route]["request"]} Fields
 * @param {Route} route
 * @param {Fields & Exact<Fields, SendFileRoutes[Route]["request"]>} fields
 * @param {Blob} file
 * @returns {Promise<SendFileRoutes[Route]["reply"]>}
 */
export async function sendFile(route, fields, file) {
  const given = Object.entries(fields).filter(([, value]) => value !== null && value !== undefined);
  const query = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
  const response = await send(`${route}?${query}`, file, "application/octet-stream");
  const isJson = response.headers.get("Content-Type") === "application/json";
  return (isJson ? response.json() : response.blob()).catch(unreachable);
}
