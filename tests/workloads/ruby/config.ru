# A small shop for the benchmark: each request fills a cart, and renders it through a template.
require "json"
require "sinatra/base"

Item = Struct.new(:name, :cents, :count) do
  def total = cents * count
end

class Shop < Sinatra::Base
  use Rack::Deflater
  set :environment, :production

  template :cart do
    <<~HTML
      <table>
      <% items.each do |item| %>
        <tr><td><%= Rack::Utils.escape_html(item.name) %></td><td><%= money(item.total) %></td></tr>
      <% end %>
      </table>
      <script>const cart = <%= JSON.generate(items.map(&:to_h)) %></script>
    HTML
  end

  helpers do
    def money(cents) = format("%d.%02d", *cents.divmod(100))
  end

  get "/" do
    items = Array.new(Integer(params["count"])) { |i| Item.new("Item <#{i}>", i * 7919 % 5000, 1 + i % 3) }
    erb :cart, locals: { items: items.sort_by(&:total) }
  end
end

run Shop
