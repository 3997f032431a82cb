// From a method's JSON Schema to the fields of a form, and from what was typed to JSON text. The
// text is put together here, not stringified, so that a number is sent with the digits typed.

const DEPTH = 3;
const NUMBERS = { integer: /^-?(0|[1-9]\d*)$/, number: /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/ };

/** Each is `{id, name, schema, kind, isRequired, isNullable}`, with `options` or `fields`. */
export function fieldsOf(schema, root = schema, above = []) {
  return Object.entries(schema.properties ?? {}).map(([name, given]) => {
    const place = [...above, name];
    const choices = resolve(given, root).anyOf?.filter((one) => one.type !== "null");
    const inner = choices?.length === 1 ? { ...resolve(choices[0], root), ...given } : resolve(given, root);
    const field = {
      id: JSON.stringify(place),
      name,
      schema: inner,
      isRequired: schema.required?.includes(name) ?? false,
      isNullable: Boolean(given.anyOf?.some((one) => one.type === "null")),
    };
    const options = inner.enum ?? ("const" in inner ? [inner.const] : inner.type === "boolean" && [true, false]);
    if (options) return { ...field, kind: "choice", options };
    if (inner.properties && place.length < DEPTH) return { ...field, kind: "group", fields: fieldsOf(inner, root, place) };
    return { ...field, kind: ["string", "integer", "number"].includes(inner.type) ? inner.type : "json" };
  });
}

function resolve(schema, root) {
  return schema.$ref ? { ...root.$defs?.[schema.$ref.split("/").at(-1)], ...schema } : { ...schema };
}

/** The JSON object for what was `typed`, which is by field. What is wrong goes into `faults`. */
export function argumentsOf(fields, typed, faults) {
  const members = fields.map((field) => [field.name, valueOf(field, typed, faults)]);
  const given = members.filter(([, value]) => value !== undefined);
  return `{${given.map(([name, value]) => `${JSON.stringify(name)}: ${value}`).join(", ")}}`;
}

const isFilled = (field, typed) =>
  field.kind === "group" ? field.fields.some((inner) => isFilled(inner, typed)) : Boolean(typed[field.id]);

function valueOf(field, typed, faults) {
  const text = typed[field.id] ?? "";
  if (!isFilled(field, typed)) {
    if (!field.isRequired) return undefined;
    if (field.isNullable) return "null";
  }
  if (field.kind === "group") return argumentsOf(field.fields, typed, faults);
  if (field.kind === "string") return JSON.stringify(text);
  const fault = faultIn(text.trim(), field.kind);
  if (fault) faults[field.id] = fault;
  return text.trim();
}

export function faultIn(text, kind) {
  if (!text) return "This needs a value.";
  if (kind in NUMBERS) {
    return NUMBERS[kind].test(text) ? null : `Write ${kind === "integer" ? "a whole number, such as 42" : "a number, such as 1.5"}.`;
  }
  try {
    JSON.parse(text);
    return null;
  } catch (error) {
    return `This is not JSON, in which text goes in double quotes. ${error.message}`;
  }
}

/** In a few words: "string", "list of integer", "Order". */
export function typeOf(schema) {
  if (schema.$ref) return schema.$ref.split("/").at(-1);
  if (schema.type === "array") return schema.items ? `list of ${typeOf(schema.items)}` : "list";
  return schema.format ?? schema.type ?? schema.anyOf?.map(typeOf).join(" or ") ?? "any value";
}
