// The API's types, such as Schemas["Queue"]. `make lint-console` generates them from openapi.yaml.

/** @typedef {import("../../openapi.js").components["schemas"]} Schemas */

export {};
