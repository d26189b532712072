/**
 * This is an enum because the bundler inlines enum values, whereas constants become variables that hot loops must load.
 */
export enum Ascii {
  Tab = 9,
  LineFeed = 10,
  Return = 13,
  Space = 32,
  Quote = 34,
  Plus = 43,
  Comma = 44,
  Minus = 45,
  Point = 46,
  Zero = 48,
  Nine = 57,
  UpperE = 69,
  OpenBracket = 91,
  CloseBracket = 93,
  LowerE = 101,
  OpenBrace = 123,
  CloseBrace = 125,
}
