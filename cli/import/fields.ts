import { isJsonObject, type Json, type JsonObject } from "../../shared/json/json.ts";

/** What a person has to know of one imported object. */
export class Notes {
  /** What was not carried over, each with the nearest way. */
  readonly gaps = new Set<string>();
  /** What has to be set up for the Bundle to work. */
  readonly steps = new Set<string>();
}

/** Reads a map of another tool's object, and remembers which fields were read, so that none is dropped in silence. */
export class Fields {
  readonly path: string;
  readonly #value: JsonObject;
  readonly #read = new Set<string>();
  readonly #children: Fields[] = [];

  constructor(value: Json | undefined, path: string) {
    this.#value = isJsonObject(value) ? value : {};
    this.path = path;
  }

  has(key: string): boolean {
    return Object.hasOwn(this.#value, key) && this.#value[key] !== null;
  }

  take(key: string): Json | undefined {
    this.#read.add(key);
    return this.has(key) ? this.#value[key] : undefined;
  }

  text(key: string): string | undefined {
    const value = this.take(key);
    return value === undefined || value === "" ? undefined : String(value);
  }

  isTrue(key: string): boolean {
    return this.take(key) === true;
  }

  map(key: string): JsonObject {
    const value = this.take(key);
    return isJsonObject(value) ? value : {};
  }

  texts(key: string): string[] {
    return this.#list(key).map(String);
  }

  child(key: string): Fields {
    return this.#adopt(new Fields(this.take(key), `${this.path}.${key}`));
  }

  children(key: string): Fields[] {
    return this.#list(key).map((item, index) => this.#adopt(new Fields(item, `${this.path}.${key}[${index}]`)));
  }

  /** For fields that make no difference here. */
  skip(...keys: string[]): void {
    for (const key of keys) this.#read.add(key);
  }

  /** The paths of the fields that nothing has read. */
  unread(): string[] {
    const own = Object.keys(this.#value).filter((key) => this.has(key) && !this.#read.has(key));
    return [...own.map((key) => `${this.path}.${key}`), ...this.#children.flatMap((child) => child.unread())];
  }

  #list(key: string): Json[] {
    const value = this.take(key);
    if (value === undefined) return [];
    return Array.isArray(value) ? value : [value];
  }

  #adopt(child: Fields): Fields {
    this.#children.push(child);
    return child;
  }
}
