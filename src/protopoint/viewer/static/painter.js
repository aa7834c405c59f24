// Draws points as round splats, then shades them by depth: eye-dome lighting.
import * as three from "./vendor/three.min.js";

export const HIDDEN = 0, PLAIN = 1, SELECTED = 2, FADED = 3;
// A lifted point moves along its line of sight to this share of its distance. It stays where it is on the screen.
export const LIFT = 0.2;
const BACKDROP = "vec3(0.188, 0.208, 0.243)";

const SPLATS = {
  vertexShader: `
    attribute vec3 colour, own;
    attribute float state;
    uniform float diameter, least, most, lift, ownShare;
    varying vec3 shade;
    void main() {
      vec4 seen = modelViewMatrix * vec4(position, 1.0);
      gl_PointSize = clamp(diameter / -seen.z, least, most);
      if (state == ${SELECTED}.0) seen.xyz *= lift;
      gl_Position = projectionMatrix * seen;
      shade = mix(colour, own, ownShare);
      if (state == ${HIDDEN}.0) gl_Position = vec4(2.0, 2.0, 2.0, 1.0);
      if (state == ${SELECTED}.0) shade = vec3(0.35, 1.0, 1.0) * (0.65 + 0.35 * own.g);
      if (state == ${FADED}.0) shade = mix(shade, ${BACKDROP}, 0.4);
    }`,
  fragmentShader: `
    varying vec3 shade;
    void main() {
      if (distance(gl_PointCoord, vec2(0.5)) > 0.5) discard;
      gl_FragColor = vec4(shade, 1.0);
    }`,
};

const SHADING = {
  vertexShader: `
    varying vec2 at;
    void main() {
      at = uv;
      gl_Position = vec4(position.xy, 0.0, 1.0);
    }`,
  fragmentShader: `
    uniform sampler2D colours, depths;
    uniform vec2 pixel;
    uniform float near, far, strength;
    varying vec2 at;

    float logDistance(float depth) { return -log2(far - depth * (far - near)); }

    // How far this pixel lies behind a ring of its neighbours, from 0 to 1.
    float behind(float here, float radius, float turn) {
      float sum = 0.0;
      for (int i = 0; i < 8; i++) {
        float angle = (float(i) + turn) * 0.7854;
        float there = texture2D(depths, at + radius * pixel * vec2(cos(angle), sin(angle))).r;
        float gap = max(0.0, here - logDistance(there)) * strength / radius;
        sum += gap / (1.0 + gap);
      }
      return sum / 8.0;
    }

    void main() {
      float depth = texture2D(depths, at).r, here = logDistance(depth);
      gl_FragColor = vec4(${BACKDROP}, 1.0);
      if (depth == 1.0) return;
      float edge = 1.0 - 0.7 * behind(here, 1.2, 0.0), shadow = 1.0 - 0.6 * behind(here, 5.0, 0.5);
      gl_FragColor.rgb = 1.1 * edge * shadow * texture2D(colours, at).rgb;
    }`,
  depthTest: false,
};

const uniforms = (...names) => Object.fromEntries(names.map((name) => [name, { value: null }]));

function set(material, values) {
  for (const [name, value] of Object.entries(values)) material.uniforms[name].value = value;
}

export function makeCamera() {
  const camera = new three.PerspectiveCamera(32);
  camera.up.set(0, 0, 1);
  return camera;
}

/** The unit vector from what is looked at to the camera. Angles are radians. */
export function heading(azimuth, elevation) {
  const level = Math.cos(elevation);
  return new three.Vector3(Math.sin(azimuth) * level, -Math.cos(azimuth) * level, Math.sin(elevation));
}

export function makePoints(positions) {
  const geometry = new three.BufferGeometry()
    .setAttribute("position", new three.BufferAttribute(positions, 3))
    .setAttribute("colour", new three.BufferAttribute(new Uint8Array(positions.length), 3, true))
    .setAttribute("own", new three.BufferAttribute(new Uint8Array(positions.length).fill(255), 3, true))
    .setAttribute("state", new three.BufferAttribute(new Uint8Array(positions.length / 3).fill(PLAIN), 1));
  return Object.assign(new three.Points(geometry), { frustumCulled: false });
}

export function fill(points, name, values) {
  points.geometry.attributes[name].copyArray(values).needsUpdate = true;
}

export class Painter {
  constructor(canvas) {
    this.renderer = new three.WebGLRenderer({ canvas, depth: false });
    this.renderer.sortObjects = false;
    this.target = new three.WebGLRenderTarget(1, 1, { depthTexture: new three.DepthTexture(1, 1, three.FloatType) });
    this.splats = new three.ShaderMaterial({ ...SPLATS, uniforms: uniforms("diameter", "least", "most", "lift", "ownShare") });
    const shading = { ...SHADING, uniforms: uniforms("colours", "depths", "pixel", "near", "far", "strength") };
    this.screen = new three.Mesh(new three.PlaneGeometry(2, 2), new three.ShaderMaterial(shading));
    this.screen.frustumCulled = false;
  }

  /** `diameter` is in metres; `limits`, `width` and `height` are in CSS pixels. */
  paint(points, camera, { width, height, diameter, limits, lifted = false, ownShare = 0, ratio = Math.min(devicePixelRatio, 2) }) {
    const size = new three.Vector2(width, height).multiplyScalar(ratio).round().max(new three.Vector2(1, 1));
    if (!size.equals(this.renderer.getSize(new three.Vector2()))) {
      this.renderer.setSize(size.x, size.y, false);
    }
    this.target.setSize(size.x, size.y);
    const focal = (camera.projectionMatrix.elements[5] * height) / 2;
    set(this.splats, { diameter: diameter * focal * ratio, least: limits[0] * ratio, most: limits[1] * ratio });
    set(this.splats, { lift: lifted ? LIFT : 1, ownShare });
    set(this.screen.material, {
      colours: this.target.texture,
      depths: this.target.depthTexture,
      pixel: new three.Vector2(1 / width, 1 / height),
      near: camera.near,
      far: camera.far,
      strength: 0.13 * focal, // so that a slope is shaded alike at any size and distance
    });
    points.material = this.splats;
    this.renderer.setRenderTarget(this.target);
    this.renderer.render(points, camera);
    this.renderer.setRenderTarget(null);
    this.renderer.render(this.screen, camera);
  }
}
