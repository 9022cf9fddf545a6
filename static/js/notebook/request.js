// A refusal carries the server's words. One that may pass is worth another try.
export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
    this.passing = status === 0 || status >= 502;
  }
}

export async function request(path, body) {
  let response;
  try {
    response = await fetch(path, { method: body === undefined ? "GET" : "POST", body, redirect: "manual" });
    if (response.ok) return await response.json();
  } catch {
    throw new Refusal("The server cannot be reached; trying again.", 0);
  }
  if (response.type === "opaqueredirect") throw new Refusal("You have been signed out. Sign in again in another tab.", 0);
  throw new Refusal((await response.json().catch(() => ({}))).message ?? response.statusText, response.status);
}

export const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));

// Ids are random, also where there is no HTTPS and so no randomUUID.
export const newID = () => [...crypto.getRandomValues(new Uint8Array(8))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
