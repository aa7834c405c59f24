// Requests to the viewer's server. Addresses are relative, so they carry the page's token.

async function request(name, options) {
  const response = await fetch(`api/${name}`, options).catch(() => {
    throw new Error("the viewer has stopped; run protopoint view again");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export const getJson = async (name) => (await request(name)).json();
export const getArray = async (name, Type) => new Type(await (await request(name)).arrayBuffer());

export async function getColouring(name) {
  const response = await request(name);
  return { colours: new Uint8Array(await response.arrayBuffer()), key: JSON.parse(response.headers.get("Colour-Key")) };
}

export async function post(name, fields) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(fields) };
  return (await request(name, options)).json();
}
