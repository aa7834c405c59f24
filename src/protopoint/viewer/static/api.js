// Requests to the viewer's server. Addresses are relative, so they carry the page's token.

export class Refusal extends Error {}

async function request(name, options) {
  const response = await fetch(`api/${name}`, options).catch(() => {
    throw new Error("the viewer didn't answer, so that may not have been done");
  });
  if (!response.ok) throw new Refusal(await response.text());
  return response;
}

export const getJson = async (name, options) => (await request(name, options)).json();
export const getArray = async (name, Type) => new Type(await (await request(name)).arrayBuffer());

export async function getColouring(name) {
  const response = await request(name);
  return { colours: new Uint8Array(await response.arrayBuffer()), key: JSON.parse(response.headers.get("Colour-Key")) };
}

export const post = (name, fields = {}) =>
  getJson(name, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(fields) });
